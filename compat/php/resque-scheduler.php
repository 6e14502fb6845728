<?php
// php-resque's scheduler. Its own loop sleeps for whole seconds, too long to race with ours.

require __DIR__ . '/boot.php';

$scheduler = new ResqueScheduler_Worker();
echo "Scheduling\n";
while (true) {
    $scheduler->handleDelayedItems();
    usleep(1000);
}
