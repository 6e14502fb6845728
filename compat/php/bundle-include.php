<?php
// The APP_INCLUDE of ResqueBundle's own worker.

require __DIR__ . '/boot.php';
require __DIR__ . '/bundle.php';
