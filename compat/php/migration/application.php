<?php
// ../application.php, with the application that is being moved.

require_once getenv('PHP_RESQUE_AUTOLOAD');
require __DIR__ . '/app.php';
require __DIR__ . '/../application.php';
