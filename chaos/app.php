<?php
// The PHP classes that the workers run. Each writes to the ledger, as ledger.py describes.

error_reporting(E_ALL & ~E_DEPRECATED); // every php-resque is older than PHP 8.2
require_once getenv('CHAOS_LIBRARY');

abstract class Recorded
{
    private const STARTED = 0, PROGRESSED = 1, RETURNED = 2, RAISED = 3;

    public $args;
    public $queue;
    public $job;

    public function perform(): int
    {
        $this->note(self::STARTED);
        try {
            $this->work();
        } catch (ValueError $error) {
            $this->note(self::RAISED);
            throw $error;
        }
        $this->note(self::RETURNED);
        return $this->args['n'];
    }

    protected function work(): void
    {
    }

    protected function take(float $seconds, int $times = 1): void
    {
        while ($times--) {
            usleep((int) ($seconds * 1e6));
            $this->note(self::PROGRESSED);
        }
    }

    protected function attempt(): int
    {
        return ($this->job->payload['pyresque']['retries'] ?? 0) + 1;
    }

    private function note(int $event): void
    {
        $run = [0, $this->attempt(), 0, $this->args['n'], getmypid(), explode(':', $this->job->worker)[1]];
        $times = [$this->job->payload['queue_time'], microtime(true)];
        file_put_contents('ledger', pack('C5V3e2x31', $event, 0, ...$run, ...$times), FILE_APPEND);
    }
}

class PhpPlain extends Recorded
{
}

class PhpUnforked extends Recorded
{
}

class PhpFlaky extends Recorded
{
    protected function work(): void
    {
        $this->take(0.02);
        if ($this->attempt() === 1) {
            throw new ValueError('as planned');
        }
    }
}

class PhpLocked extends Recorded
{
    protected function work(): void
    {
        $this->take(0.005, 4);
    }
}

class PhpCrashes extends Recorded
{
    protected function work(): void
    {
        exit(70);
    }
}

/** It works on while its worker and runner are frozen, so it must outlast that to time out. */
class PhpOverruns extends Recorded
{
    protected function work(): void
    {
        $this->take(0.02, 500);
    }
}

class PhpLong extends Recorded
{
    protected function work(): void
    {
        $this->take(0.02, 250);
    }
}
