<?php
// The APP_INCLUDE of the workers.

require __DIR__ . '/../bundle-include.php';
require __DIR__ . '/app.php';
