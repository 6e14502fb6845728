<?php
// The sample jobs. Each has a twin in support/twins.py.

namespace Compat;

require_once __DIR__ . '/library.php';

function mark($value): void
{
    file_put_contents('marks', json_encode($value) . "\n", FILE_APPEND);
}

abstract class Job
{
    public $args;
    public $queue;
    public $job;
}

class Mirror extends Job
{
    public function perform()
    {
        return $this->args ?: null;
    }
}

class Sign extends Job
{
    public function perform()
    {
        mark(['php', $this->args]);
    }
}

class Hold extends Job
{
    public function perform()
    {
        mark('holding');
        while (!file_exists('gate')) {
            usleep(5000);
        }
        return 'released';
    }
}

class Fail extends Job
{
    public function perform()
    {
        throw new \Exception($this->args['message']);
    }
}

class NotANumber extends Job
{
    public function perform()
    {
        return NAN;
    }
}

class Quit extends Job
{
    public function perform()
    {
        exit($this->args['code']);
    }
}

class Crash extends Job
{
    public function perform()
    {
        posix_kill(getmypid(), SIGKILL);
    }
}

class Ceremony extends Job
{
    public function setUp()
    {
        $this->step('set_up');
    }

    public function perform()
    {
        $this->step('perform');
    }

    public function tearDown()
    {
        $this->step('tear_down');
    }

    private function step(string $name): void
    {
        mark("$name on $this->queue");
        if (($this->args['skip'] ?? null) === $name) {
            throw new \Library\Resque_Job_DontPerform();
        }
        if (($this->args['fail'] ?? null) === $name) {
            throw new \Exception("$name failed");
        }
    }
}

foreach (['beforePerform', 'afterPerform', 'onFailure'] as $event) {
    \Library\Resque_Event::listen($event, function (...$arguments) use ($event) {
        if (end($arguments)->payload['class'] === Ceremony::class) {
            mark($event);
        }
    });
}
