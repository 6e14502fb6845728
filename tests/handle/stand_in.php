<?php
// The part of php-resque that `Pyresque\Job` uses, for where the real one is absent.

class Resque_Job_DontCreate extends Exception
{
}

class Resque
{
    private static $redis;

    public static function setBackend($address)
    {
        self::$redis = new Resque_Redis($address);
    }

    public static function redis()
    {
        return self::$redis;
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
            $listener(...array_values($data));
        }
    }
}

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
        self::$prefix = "$prefix:";
    }

    public static function getPrefix()
    {
        return self::$prefix;
    }

    public function __call($command, $args)
    {
        return match ($command) {
            'eval' => $this->rawCommand('EVAL', $args[0], count($args[1]), ...$args[1], ...$args[2]),
            'auth', 'brpoplpush' => $this->rawCommand($command, ...$args),
            default => $this->rawCommand($command, self::$prefix . array_shift($args), ...$args),
        };
    }

    public function rawCommand(...$words)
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
