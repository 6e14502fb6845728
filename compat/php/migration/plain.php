<?php
// An APP_INCLUDE that leaves the connection to bin/resque's own settings.

require __DIR__ . '/../jobs.php';
