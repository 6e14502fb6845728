<?php
// ResqueBundle without Symfony: a job, a kernel that serves it, and what the dashboard reads.

use ResqueBundle\Resque\{ContainerAwareJob, FailedJob, Job, Queue, Resque as Bundle, Worker};

class BundledJob extends Job
{
    public $queue = 'q';

    public function run($args)
    {
        Compat\mark(['php', $args['resque.retry_attempt'] ?? 0]);
        throw new Exception('again');
    }
}

class BareKernel
{
    public function getContainer()
    {
        return $this;
    }

    public function get(string $class)
    {
        return new $class();
    }

    public function shutdown()
    {
    }
}

Resque_Event::listen('beforePerform', function (Resque_Job $job) {
    if ($job->payload['class'] === Job::class) {
        $kernel = new ReflectionProperty(ContainerAwareJob::class, 'kernel');
        $kernel->setValue($job->getInstance(), new BareKernel());
    }
});

/** Calls a method of the bundle's service whose last argument is a job. */
function bundle(string $method, array $leading, array $args, array $kernel, array $strategy)
{
    $bundle = new Bundle($kernel);
    $bundle->setGlobalRetryStrategy($strategy);
    return $bundle->$method(...[...$leading, new BundledJob($args)]);
}

function bundle_service(string $method)
{
    return (new Bundle([]))->$method();
}

function bundle_worker_program(): string
{
    return dirname((new ReflectionClass(Bundle::class))->getFileName()) . '/bin/resque';
}

function bundle_stop_worker(string $id): bool
{
    return (new Bundle([]))->getWorker($id)->stop();
}

function bundle_workers(): array
{
    return array_map(fn (Worker $worker) => [
        'id' => $worker->getId(),
        'queues' => array_map(fn (Queue $queue) => $queue->getName(), $worker->getQueues()),
        'processed' => $worker->getProcessedCount(),
        'failed' => $worker->getFailedCount(),
        'since' => $worker->getCurrentJobStart()?->getTimestamp(),
        'job' => $worker->getCurrentJob()?->job->payload['id'],
    ], bundle_service('getWorkers'));
}

function bundle_queues(): array
{
    return array_map(fn (Queue $queue) => [
        'name' => $queue->getName(),
        'size' => $queue->getSize(),
        'jobs' => array_map(fn ($job) => [get_class($job), $job->args], $queue->getJobs()),
    ], bundle_service('getQueues'));
}

function bundle_failures(): array
{
    return array_map(fn (FailedJob $job) => [
        'at' => (new DateTime($job->getFailedAt()))->getTimestamp(),
        'name' => $job->getName(),
        'id' => $job->getId(),
        'queue' => $job->getQueueName(),
        'worker' => $job->getWorkerName(),
        'exception' => $job->getExceptionClass(),
        'error' => $job->getError(),
        'backtrace' => implode("\n", $job->getBacktrace()),
        'args' => $job->getArgs()[0],
    ], bundle_service('getFailedJobs'));
}
