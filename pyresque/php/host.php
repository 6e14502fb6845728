<?php
// Loads a PHP application once, and has the application's own php-resque perform jobs for pyresque.
//
//   the host   loads the app, and forks a slot whenever pyresque asks for one
//   a slot     is what a php-resque worker is: it forks a child for each job, and waits for it
//   a child    performs one job, or with `fork = false` one after another
//
// The host and each slot have a socket to pyresque, which carries one JSON object on each line.
// A reply may take several lines, and ends with the one that has `exit_code`.
// Claims, statuses, counters and the failed list are pyresque's, so nothing here writes them.

namespace Pyresque\Host;

final class Channel
{
    public $stream;

    public function __construct($stream)
    {
        $this->stream = $stream;
        stream_set_timeout($stream, -1);
    }

    public static function to(string $path): self
    {
        return new self(stream_socket_client("unix://$path"));
    }

    /** @return self[] */
    public static function pair(): array
    {
        [$one, $other] = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0);
        return [new self($one), new self($other)];
    }

    public function send(array $message): void
    {
        $this->write(json_encode($message, JSON_INVALID_UTF8_SUBSTITUTE) . "\n");
    }

    public function write(string $lines): void
    {
        quietly(fn () => fwrite($this->stream, $lines));
    }

    /** Null once the other end has closed. */
    public function receive(): ?array
    {
        return json_decode((string) fgets($this->stream), true, 513); // a payload may have 512
    }

    public function close(): void
    {
        fclose($this->stream);
    }
}

/** The app's php-resque, whichever version it is. */
final class Library
{
    /** Our name for each class, its name up to 1.3, and its name in the develop branch. */
    public const CLASSES = [
        Resque::class => ['Resque', 'Resque\Resque'],
        Redis::class => ['Resque_Redis', 'Resque\Redis'],
        Event::class => ['Resque_Event', 'Resque\Event'],
        Worker::class => ['Resque_Worker', 'Resque\Worker\ResqueWorker'],
        Job::class => ['Resque_Job', 'Resque\JobHandler'],
        Factory::class => ['Resque_Job_Factory', 'Resque\Job\Factory'],
        Failure::class => ['Resque_Failure', 'Resque\FailureHandler'],
        RedisFailure::class => ['Resque_Failure_Redis', 'Resque\Failure\RedisFailure'],
        DontPerform::class => ['Resque_Job_DontPerform', 'Resque\Exceptions\DoNotPerformException'],
        DirtyExit::class => ['Resque_Job_DirtyExitException', 'Resque\Exceptions\DirtyExitException'],
    ];

    public static function load(string $class): bool
    {
        foreach (self::CLASSES[$class] as $name) {
            if (!class_exists($class, false) && class_exists($name)) {
                class_alias($name, $class);
            }
        }
        return class_exists($class, false);
    }

    /** The server is `true` if the app makes its own client. */
    public static function backend(): array
    {
        $own = (new \ReflectionClass(Resque::class))->getStaticProperties();
        $server = $own['redisServer'];
        return [
            'server' => is_callable($server) || is_object($server) || is_array($server) ? true : $server,
            'database' => (int) $own['redisDatabase'],
            'has_password' => !empty($own['auth']),
        ];
    }

    /** The class's own spelling of its name, or null unless it is a job. */
    public static function find(string $name): ?string
    {
        if (!class_exists($name) || !method_exists($name, 'perform')) {
            return null;
        }
        $class = new \ReflectionClass($name);
        $file = (string) $class->getFileName();
        $start = is_file($file) ? file_get_contents($file, false, null, 0, 200) : '';
        return strpos($start, 'Written by `pyresque stubs php`') === false ? $class->name : null;
    }

    /** Whether an exception can be of that class or interface. */
    public static function catches(string $name): bool
    {
        return is_a($name, \Throwable::class, true) || interface_exists($name);
    }

    /** What the worker's `perform` does, but for the bookkeeping. Returns the reply. */
    public static function perform(Job $job): array
    {
        $isOld = self::isOld();
        try {
            Event::trigger('afterFork', $job);
            $result = $isOld ? self::performForResult($job) : $job->perform();
        } catch (\Throwable $error) {
            return self::fail($job, $error);
        }
        $json = json_encode($result, 0, 510); // as deep as a status can hold
        if ($json === false) {
            return $isOld ? [] : ['json_error' => json_last_error_msg()]; // before 1.3, any value would do
        }
        return ['result' => $json];
    }

    /** Whether it is from before 1.3. */
    private static function isOld(): bool
    {
        return !method_exists(Failure::class, 'createFromError');
    }

    /** Before 1.3, `Job::perform` takes these same steps, and drops what the job returns. */
    private static function performForResult(Job $job)
    {
        try {
            Event::trigger('beforePerform', $job);
            $instance = $job->getInstance();
            if (method_exists($instance, 'setUp')) {
                $instance->setUp();
            }
            $result = $instance->perform();
            if (method_exists($instance, 'tearDown')) {
                $instance->tearDown();
            }
            Event::trigger('afterPerform', $job);
            return $result;
        } catch (DontPerform $skipped) {
            return false;
        }
    }

    /** Tells the listeners and the app's failure backend. Returns the reply. */
    public static function fail(Job $job, \Throwable $error): array
    {
        // Before 1.3 they expect an Exception, and hear of an Error as a dirty exit.
        $isExpected = $error instanceof \Exception || !self::isOld();
        $told = $isExpected ? $error : new DirtyExit(describe($error), 0, $error);
        try {
            Event::trigger('onFailure', [$told, $job]); // with keys, PHP 8 would pass them by name
            self::tellBackend($job, $told);
        } catch (\Throwable $second) {
            $listenerError = describe($second); // for pyresque to log, which masks it
        }
        return ['listener_error' => $listenerError ?? '', 'thrown' => [
            'name' => strtok(get_class($error), "\0"), // an anonymous class's goes on with its file
            'parents' => array_values(class_parents($error) + class_implements($error)),
            'message' => (string) $error->getMessage(),
            'backtrace' => $error->getTraceAsString(),
        ]];
    }

    private static function tellBackend(Job $job, \Throwable $error): void
    {
        $backend = Failure::getBackend();
        if (is_a(RedisFailure::class, $backend, true)) {
            return;
        }
        $redis = Resque::redis();
        Resque::$redis = new WithoutFailedList($redis);
        try {
            new $backend($job->payload, $error, $job->worker, $job->queue);
        } finally {
            Resque::$redis = $redis;
        }
    }
}

/** Many a backend passes the failure on to php-resque's own, which would record it a second time. */
final class WithoutFailedList
{
    private $redis;

    public function __construct($redis)
    {
        $this->redis = $redis;
    }

    public function __call(string $command, array $args)
    {
        $isRecord = strtolower($command) === 'rpush' && $args[0] === 'failed';
        return $isRecord ? 1 : $this->redis->$command(...$args);
    }
}

/** Calls back once the process's shutdown functions and destructors have run, with no exit or error. */
final class CleanEnd
{
    private static $waiting;
    private $callback;

    public static function then(callable $callback): void
    {
        // A function that is registered during the shutdown runs after the others, and an object
        // that is made in a destructor is destroyed after the others.
        register_shutdown_function('register_shutdown_function', function () use ($callback) {
            self::$waiting = new self(fn () => self::$waiting = [self::$waiting, new self($callback)]);
        });
    }

    private function __construct(callable $callback)
    {
        $this->callback = $callback;
    }

    public function __destruct()
    {
        ($this->callback)();
    }
}

final class Slot
{
    private const CLEAN = "{\"exit_code\":0}\n";

    private Channel $pyresque;
    private Channel $lifeline;
    private Worker $worker;
    private ?Job $job = null;
    private int $child = 0;

    public function __construct(Channel $pyresque, Channel $lifeline, Worker $worker)
    {
        [$this->pyresque, $this->lifeline, $this->worker] = [$pyresque, $lifeline, $worker];
    }

    public function serve(): void
    {
        posix_setpgid(0, 0); // to outlive a kill of the runner's group, and pass it on to the job
        pcntl_signal(SIGCHLD, SIG_DFL); // the app's own handler might take a child's exit code
        $this->pyresque->send(['pid' => getmypid(), 'exit_code' => 0]);
        while ($request = $this->nextRequest()) {
            $this->{$request['do']}($request);
        }
        vanish();
    }

    private function perform(array $request): void
    {
        if ($thrown = $this->begin($request)) {
            $this->pyresque->send($thrown + ['exit_code' => 0]);
            return;
        }
        $this->inChild(function (Channel $slot) {
            $this->pyresque->close();
            $pid = getmypid();
            $reply = Library::perform($this->job);
            if (getmypid() === $pid) { // and not a process that the job has forked
                $slot->send($reply);
                CleanEnd::then(fn () => $slot->send(['exit_code' => 0]));
            }
        });
    }

    /** For `fork = false`. The child takes the socket over, and the slot only reports its end. */
    private function stay(): void
    {
        $this->inChild(function () {
            $pid = getmypid();
            $this->pyresque->send(['exit_code' => 0]);
            while (getmypid() === $pid && $request = $this->pyresque->receive()) {
                $reply = $this->begin($request) ?? Library::perform($this->job);
                $this->job = null;
                gc_collect_cycles(); // runs the job's destructor, as it and its Job refer to each other
                if (getmypid() === $pid) {
                    $this->pyresque->send($reply + ['exit_code' => 0, 'stays' => true]);
                }
            }
        });
        vanish();
    }

    /** In a child, as loading a class may end a process, and a deploy may change its file. */
    private function ask(array $request): void
    {
        $this->inChild(function (Channel $slot) use ($request) {
            try {
                $slot->send(['result' => json_encode(Library::{$request['question']}($request['name']))]);
            } catch (\Throwable $error) {
                $slot->send(['last_error' => describe($error)]);
                vanish();
            }
            $slot->send(['exit_code' => 0]);
            vanish();
        });
    }

    /** For a job whose process has died, or has been killed. */
    private function fail(array $request): void
    {
        $isSame = $this->job && $this->job->payload === $request['payload'];
        $job = $isSame ? $this->job : $this->newJob($request);
        $reply = Library::fail($job, new DirtyExit($request['message']));
        Resque::$redis = null; // it may be long until the next job
        $this->pyresque->send($reply + ['exit_code' => 0]);
    }

    /** Returns a reply only if a listener has failed the job. */
    private function begin(array $request): ?array
    {
        $this->job = $this->newJob($request);
        error_clear_last();
        try {
            Event::trigger('beforeFork', $this->job);
            return null;
        } catch (\Throwable $error) {
            return Library::fail($this->job, $error);
        }
    }

    private function newJob(array $request): Job
    {
        $job = new Job($request['queue'], $request['payload']);
        $job->worker = $this->worker;
        return $job;
    }

    /** Passes on what the child says, and then how it has ended. */
    private function inChild(callable $work): void
    {
        [$fromChild, $toSlot] = Channel::pair();
        if (($this->child = Resque::fork()) === 0) {
            posix_setpgid(0, 0); // so that all that the job starts can be killed with it
            $this->pyresque->send(['pid' => getmypid()]);
            Host::reportLastErrorTo($toSlot);
            $work($toSlot);
            exit(0);
        }
        $toSlot->close();
        $this->pyresque->write($this->accountOfChild($fromChild));
        $this->child = 0;
    }

    /** PHP takes longer to exit than many a job takes to run, so a clean end is not waited out. */
    private function accountOfChild(Channel $fromChild): string
    {
        stream_set_blocking($fromChild->stream, false);
        $said = '';
        do { // a process that the job has left behind may hold the socket open
            $this->waitFor($fromChild, $said === '' ? 0.5 : 0.01);
            $hasEnded = pcntl_waitpid($this->child, $status, WNOHANG) !== 0;
            $said .= stream_get_contents($fromChild->stream);
            $isClosed = feof($fromChild->stream);
        } while (!$hasEnded && !$isClosed);
        if (substr($said, -strlen(self::CLEAN)) === self::CLEAN) {
            return $said;
        }
        if (!$hasEnded) {
            pcntl_waitpid($this->child, $status);
        }
        $end = pcntl_wifexited($status)
            ? ['exit_code' => pcntl_wexitstatus($status)]
            : ['exit_code' => -pcntl_wtermsig($status)];
        return substr($said, 0, (int) strrpos($said, "\n")) . "\n" . json_encode($end) . "\n";
    }

    private function nextRequest(): ?array
    {
        do {
            reapChildren();
        } while (!$this->waitFor($this->pyresque, 1));
        return $this->pyresque->receive();
    }

    /** Whether there is something to read. If the host is gone, the slot and its job end here. */
    private function waitFor(Channel $channel, float $seconds): bool
    {
        $ready = ['wanted' => $channel->stream, 'lifeline' => $this->lifeline->stream];
        $count = quietly(function () use (&$ready, $seconds) {
            return stream_select($ready, $none, $none, 0, (int) ($seconds * 1e6));
        });
        if ($count && isset($ready['lifeline'])) {
            $this->child && posix_kill(-$this->child, SIGKILL);
            vanish();
        }
        return (bool) $count;
    }
}

final class Host
{
    private static Channel $pyresque;
    private static array $settings;
    /** @var Channel[] by the id of the process whose last error each is to get */
    private static array $errorChannels;

    public static function connect(string $path): void
    {
        self::$pyresque = Channel::to($path);
        self::$settings = self::$pyresque->receive();
        foreach (['pcntl' => 'pcntl_fork', 'posix' => 'posix_setpgid'] as $extension => $function) {
            if (!function_exists($function)) {
                self::refuse("PHP has no $function(). Install or enable its $extension extension");
            }
        }
        self::reportLastErrorTo(self::$pyresque);
        register_shutdown_function(function () { // before the app's own, which may exit
            $error = error_get_last();
            if ($error && $error['type'] !== E_DEPRECATED && isset(self::$errorChannels[getmypid()])) {
                ini_set('memory_limit', '-1');
                $text = "{$error['message']} in {$error['file']}:{$error['line']}";
                self::$errorChannels[getmypid()]->send(['last_error' => $text]);
            }
        });
    }

    public static function reportLastErrorTo(Channel $channel): void
    {
        self::$errorChannels = [getmypid() => $channel];
    }

    /** Yields each file to require. As in bin/resque, the app's own backend wins, but not its prefix. */
    public static function files(): \Generator
    {
        ['files' => $files, 'backend' => $backend, 'database' => $database, 'prefix' => $prefix] = self::$settings;
        foreach ($files as $file) {
            yield $file;
            if ($backend && Library::load(Resque::class) && Library::backend()['server'] === null) {
                Resque::setBackend($backend, $database);
            }
        }
        foreach (array_keys(Library::CLASSES) as $class) { // only now, as the app may replace some
            Library::load($class) || self::refuse('it does not load php-resque, or one from before 2017');
        }
        if ($prefix) {
            Redis::prefix($prefix);
        }
    }

    /** @param mixed $logger the app's global of that name, which bin/resque takes too */
    public static function serve($logger): void
    {
        // pyresque acts on these. As in php-resque, they do not end a job that they reach as well.
        foreach ([SIGTERM, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2] as $signal) {
            pcntl_signal($signal, fn () => null);
        }
        $worker = new Worker(self::$settings['queues']);
        if ($logger instanceof \Psr\Log\LoggerInterface) {
            $worker->setLogger($logger);
        }
        if (self::$settings['worker']) {
            $worker->setId(self::$settings['worker']);
            Event::trigger('beforeFirstFork', $worker);
        }
        self::$errorChannels = [];
        $backend = Library::backend() + ['prefix' => Redis::getPrefix()];
        self::$pyresque->send(['result' => json_encode($backend), 'exit_code' => 0]);

        [$heldByHost, $lifeline] = Channel::pair();
        while ($request = self::$pyresque->receive()) {
            reapChildren();
            if (Resque::fork() === 0) {
                $heldByHost->close();
                self::$pyresque->close();
                (new Slot(Channel::to($request['path']), $lifeline, $worker))->serve();
            }
        }
        while (pcntl_wait($status) > 0) { // a child with `fork = false` has its destructors to run
        }
    }

    private static function refuse(string $reason): void
    {
        self::$pyresque->send(['last_error' => $reason]);
        exit(1);
    }
}

/** A signal or a closed socket causes a warning, which the app's error handler may throw. */
function quietly(callable $call)
{
    set_error_handler(fn () => true);
    $result = $call();
    restore_error_handler();
    return $result;
}

function describe(\Throwable $error): string
{
    $class = strtok(get_class($error), "\0");
    return "$class: {$error->getMessage()} in {$error->getFile()}:{$error->getLine()}";
}

function reapChildren(): void
{
    while (pcntl_wait($status, WNOHANG) > 0) {
    }
}

/** Ends the process without the app's destructors, which would close connections that others share. */
function vanish(): void
{
    posix_kill(getmypid(), SIGKILL);
}

Host::connect($argv[1]);
foreach (Host::files() as $pyresqueFile) {
    require_once $pyresqueFile; // here, so that the app's variables are global, as in bin/resque
}
Host::serve($logger ?? null);
