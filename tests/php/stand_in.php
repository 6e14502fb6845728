<?php
// The little of php-resque's interface that pyresque, its stubs and the tests use, for where the real one is absent.

class Resque_Job_DontCreate extends Exception
{
}

class Resque_Job_DontPerform extends Exception
{
}

class Resque_Job_DirtyExitException extends RuntimeException
{
}

class Resque_Job_Factory
{
}

class Resque
{
    public static $redis;
    protected static $redisServer;
    protected static $redisDatabase = 0;

    public static function setBackend($server, $database = 0)
    {
        [self::$redisServer, self::$redisDatabase, self::$redis] = [$server, $database, null];
    }

    public static function redis()
    {
        return self::$redis ??= new Resque_Redis(self::$redisServer);
    }

    public static function fork()
    {
        self::$redis = null;
        return pcntl_fork();
    }

    public static function enqueue($queue, $class, $args = null)
    {
        $payload = ['class' => $class, 'args' => [$args], 'id' => bin2hex(random_bytes(16))];
        self::redis()->sadd('queues', $queue);
        self::redis()->rpush("queue:$queue", json_encode($payload));
    }
}

/** Sends any command whose reply is one value. */
class Resque_Redis
{
    private static $prefix = 'resque:';
    private $socket;

    public function __construct($address)
    {
        $this->socket = stream_socket_client("tcp://$address");
    }

    public static function prefix($prefix)
    {
        self::$prefix = rtrim($prefix, ':') . ':';
    }

    public static function getPrefix()
    {
        return self::$prefix;
    }

    public function __call($command, $args)
    {
        return match ($command) {
            'eval' => $this->send('EVAL', $args[0], count($args[1]), ...$args[1], ...$args[2]),
            'auth', 'brpoplpush' => $this->send($command, ...$args),
            'rawCommand' => $this->send(...$args),
            default => $this->send($command, self::$prefix . array_shift($args), ...$args),
        };
    }

    private function send(...$words)
    {
        $parts = array_map(fn ($word) => '$' . strlen($word) . "\r\n$word\r\n", $words);
        fwrite($this->socket, '*' . count($words) . "\r\n" . implode($parts));
        $line = rtrim(fgets($this->socket));
        $rest = substr($line, 1);
        return match ($rest === '-1' ? 'nil' : $line[0]) {
            'nil' => false,
            '+' => true,
            ':' => (int) $rest,
            '$' => substr(stream_get_contents($this->socket, $rest + 2), 0, -2),
            '-' => throw new Exception($rest),
        };
    }
}

class Resque_Event
{
    private static $listeners = [];

    public static function listen($event, $listener)
    {
        self::$listeners[$event][] = $listener;
    }

    public static function trigger($event, $data)
    {
        foreach (self::$listeners[$event] ?? [] as $listener) {
            $listener(...(is_array($data) ? array_values($data) : [$data]));
        }
    }
}

class Resque_Worker
{
    private $id = '';

    public function setId($id)
    {
        $this->id = $id;
    }

    public function __toString()
    {
        return $this->id;
    }
}

class Resque_Job
{
    public $queue;
    public $payload;
    public $worker;
    private $instance;

    public function __construct($queue, $payload)
    {
        [$this->queue, $this->payload] = [$queue, $payload];
    }

    public function perform()
    {
        try {
            Resque_Event::trigger('beforePerform', $this);
            $job = $this->instance = new $this->payload['class']();
            [$job->args, $job->queue, $job->job] = [$this->payload['args'][0], $this->queue, $this];
            $call = fn ($step) => method_exists($job, $step) ? $job->$step() : null;
            [, $result] = array_map($call, ['setUp', 'perform', 'tearDown']);
            Resque_Event::trigger('afterPerform', $this);
            return $result;
        } catch (Resque_Job_DontPerform $skipped) {
            return false;
        }
    }

    public function updateStatus($status, $result = null)
    {
        $record = ['status' => $status, 'updated' => time(), 'started' => time(), 'result' => $result];
        Resque::redis()->set("job:{$this->payload['id']}:status", json_encode($record));
    }

    public function recreate()
    {
        Resque::enqueue($this->queue, $this->payload['class'], $this->payload['args'][0]);
    }
}

class Resque_Failure
{
    private static $backend = 'Resque_Failure_Redis';

    public static function setBackend($backend)
    {
        self::$backend = $backend;
    }

    public static function getBackend()
    {
        return self::$backend;
    }

    /** pyresque knows a php-resque that handles errors and results by this method. */
    public static function createFromError()
    {
    }
}

class Resque_Failure_Redis
{
    public function __construct($payload, $exception, $worker, $queue)
    {
        Resque::redis()->rpush('failed', json_encode(['payload' => $payload]));
    }
}
