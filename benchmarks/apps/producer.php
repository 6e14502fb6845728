<?php
// The loop of orders.py, around php-resque's enqueue. Its argument is the autoloader.

require $argv[1];
Resque::setBackend(getenv('REDIS_BACKEND'));

while ($line = fgets(STDIN)) {
    [$job, $first, $count, $extra] = json_decode($line, true);
    $began = hrtime(true);
    for ($n = $first; $n < $first + $count; $n++) {
        Resque::enqueue('bench', $job, ['n' => $n] + $extra);
    }
    printf("%.6F %.6F\n", $began / 1e9, hrtime(true) / 1e9);
}
