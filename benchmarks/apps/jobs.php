<?php
// The jobs of work.py, for php-resque.

// The real one prints two lines for each job, and bin/resque never hands the worker another.
class Resque_Log extends Psr\Log\NullLogger
{
}

// Loaded before the fork, or every child would compile them again.
array_map('class_exists', ['Resque_Job_Factory', 'Resque_Job_PID', 'Resque_Job_Status']);

define('LEDGER', fopen(getenv('BENCH_LEDGER'), 'a'));

class Noop
{
    public $args;
    public $job;
    public $queue;

    public function perform(): void
    {
        fwrite(LEDGER, pack('dd', $this->args['n'], hrtime(true) / 1e9));
    }
}

class Wait extends Noop
{
    public function perform(): void
    {
        usleep(10000);
        parent::perform();
    }
}

class Hold extends Noop
{
    public function perform(): void
    {
        parent::perform();
        sleep(60);
    }
}

class Burn extends Noop
{
    public function perform(): void
    {
        $end = self::cpuMicroseconds() + 1000;
        while (self::cpuMicroseconds() < $end);
        parent::perform();
    }

    private static function cpuMicroseconds(): int
    {
        $used = getrusage();
        return ($used['ru_utime.tv_sec'] + $used['ru_stime.tv_sec']) * 1000000
            + $used['ru_utime.tv_usec'] + $used['ru_stime.tv_usec'];
    }
}
