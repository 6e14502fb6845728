<?php
// An application: its jobs, and listeners that note each event in the file `marks`.

namespace App;

use Library\{Resque, Resque_Event, Resque_Failure, Resque_Failure_Redis, Resque_Job_DontPerform};

error_reporting(E_ALL & ~E_DEPRECATED); // every php-resque is older than PHP 8.2
$greeting = 'a global';

function mark($value): void
{
    file_put_contents('marks', json_encode($value) . "\n", FILE_APPEND);
}

function event(string $name): void
{
    getenv('MARK_EVENTS') && mark($name);
}

foreach (['beforeFirstFork', 'beforeFork', 'afterFork', 'beforePerform', 'afterPerform'] as $name) {
    Resque_Event::listen($name, fn () => event($name));
}

Resque_Event::listen('onFailure', function ($exception, $job) {
    event('onFailure ' . preg_replace('/.*(DirtyExit).*/', '$1', get_class($exception)));
    if (isset($job->payload['args'][0]['recreate'])) { // as a plug-in that retries would
        $again = clone $job;
        $again->payload['args'][0] = [];
        $again->recreate();
    }
});

class Backend extends Resque_Failure_Redis
{
    public function __construct($payload, $exception, $worker, $queue)
    {
        event("backend {$payload['class']} in $queue");
        parent::__construct($payload, $exception, $worker, $queue);
    }
}

Resque_Failure::setBackend(Backend::class);

class NoJob
{
    public function __construct()
    {
        mark('constructed');
    }
}

abstract class Base
{
    public $args;
    public $queue;
    public $job;
}

class Echoes extends Base
{
    public function setUp()
    {
        event('setUp');
        if (isset($this->args['skip'])) {
            throw new Resque_Job_DontPerform();
        }
    }

    public function perform()
    {
        event('perform');
        return $this->args;
    }

    public function tearDown()
    {
        event('tearDown');
    }
}

class Looks extends Base
{
    public function perform()
    {
        echo "{\"exit_code\":9}\nprinted by PHP\n";
        return [
            'queue' => $this->queue,
            'id' => $this->job->payload['id'],
            'worker' => (string) $this->job->worker,
            'global' => $GLOBALS['greeting'],
            'stdin' => stream_get_contents(STDIN),
            'pid' => getmypid(),
        ];
    }
}

class Enqueues extends Base
{
    public function perform()
    {
        Resque::enqueue('other', Echoes::class, ['from' => 'a job']);
    }
}

class Tidies extends Base
{
    public function perform()
    {
    }

    public function __destruct()
    {
        event('destructor');
    }
}

class Declined extends \DomainException
{
}

class Throws extends Base
{
    public function perform()
    {
        event('perform');
        throw new Declined($this->args['message'] ?? 'No é');
    }
}

/** Ends in the way that its argument names. */
class Ends extends Base
{
    private static $kept;

    public function perform()
    {
        switch ($this->args['by']) {
            case 'exit':
                exit($this->args['code']);
            case 'signal':
                posix_kill(getmypid(), SIGKILL);
            case 'fatal':
                ini_set('memory_limit', '8M');
                return str_repeat('x', 10 << 20);
            case 'error':
                return intdiv(1, 0);
            case 'nan':
                return NAN;
            case 'fork':
                return pcntl_fork() && pcntl_wait($status) ? 'the job' : 'the fork';
            case 'daemon':
                return (int) exec('sleep 100 >/dev/null 2>&1 & echo $!');
            case 'shutdown':
                register_shutdown_function(fn () => $this->linger());
                return 'done';
            case 'destructor':
                self::$kept = $this;
                return 'done';
        }
    }

    public function __destruct()
    {
        self::$kept && $this->linger();
    }

    private function linger(): void
    {
        usleep(50000);
        mark('lingered');
        isset($this->args['code']) && exit($this->args['code']);
    }
}

/** Marks its pid, its parent's and a background process's, and waits for the file `gate`. */
class Waits extends Base
{
    public function perform()
    {
        $this->job->updateStatus(2, 'halfway');
        $others = isset($this->args['spawn']) ? [(int) exec('sleep 100 >/dev/null 2>&1 & echo $!')] : [];
        if (isset($this->args['detach'])) {
            $others[] = pcntl_fork() ?: $this->leaveTheGroup();
        }
        mark([getmypid(), posix_getppid(), ...$others]);
        while (!file_exists('gate')) {
            usleep(10000);
        }
        return 'through';
    }

    private function leaveTheGroup(): void
    {
        posix_setsid();
        sleep(100);
        exit();
    }
}
