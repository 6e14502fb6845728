<?php
// For `pyresque run`: php-resque's connection still reads, but only says what it would have written.

namespace Pyresque\Host;

array_map([Library::class, 'load'], array_keys(Library::CLASSES));

final class ReadOnlyRedis extends Redis
{
    private const READS = '/^(ping|time|info|exists|type|p?ttl|keys|[hsz]?scan|[hm]*get(all)?|h(exists|keys|vals)'
        . '|[hl]len|l(range|index)|[sz]card|s(is)?members?|z(rev)?ran[a-z]+|z(score|count))$/i';

    private $real;

    public function __construct()
    {
    }

    public static function install(): void
    {
        Resque::$redis = new self();
    }

    /** php-resque drops its connection at a fork and in `setBackend`, and would open a real one. */
    public function __destruct()
    {
        Resque::$redis ?? self::install();
    }

    public function __call($command, $args)
    {
        if (preg_match(self::READS, $command)) {
            return $this->real()->$command(...$args);
        }
        if (stripos($command === 'rawCommand' ? $args[0] : $command, 'pop') !== false) {
            usleep(10000); // pops come in loops, which end or wait when they find nothing
            return null;
        }
        $key = $args[stripos($command, 'eval') === 0 ? 1 : 0] ?? '';
        if ($key !== 'queues' && $key !== 'delayed_queue_schedule') { // these only list what was pushed
            $write = 'Would send ' . strtoupper($command) . ' ' . json_encode($key, JSON_UNESCAPED_SLASHES);
            fwrite(STDERR, "$write to Redis" . self::jobIn($args[1] ?? null) . "\n");
        }
        return 1;
    }

    /** Without the arguments' values, as only Python knows which of them are secrets. */
    private static function jobIn($value): string
    {
        $job = is_string($value) ? json_decode($value, true) : null;
        if (!is_string($job['class'] ?? null)) {
            return '';
        }
        $names = implode(', ', array_keys((array) ($job['args'][0] ?? [])));
        return addcslashes(": {$job['class']}($names)", "\0..\37");
    }

    private function real()
    {
        if (!$this->real) {
            Resque::$redis = null;
            try {
                $this->real = Resque::redis();
            } finally {
                Resque::$redis = $this;
            }
        }
        return $this->real;
    }
}

ReadOnlyRedis::install();
foreach (['beforeFork', 'afterFork'] as $pyresqueEvent) { // in case the app holds on to the last one
    Event::listen($pyresqueEvent, [ReadOnlyRedis::class, 'install']);
}
Failure::setBackend(RedisFailure::class); // the app's own would record the failure a second time
