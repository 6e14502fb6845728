<?php
// A ResqueBundle job that is a service, and always fails.

namespace App;

error_reporting(E_ALL & ~E_DEPRECATED);

class Greet extends \ResqueBundle\Resque\Job
{
    public $queue = 'q';
    private $injected;

    public function __construct(...$injected)
    {
        $this->injected = $injected;
    }

    public function run($args)
    {
        $mark = [...$this->injected, $args['resque.retry_attempt'] ?? 0];
        file_put_contents('marks', json_encode($mark) . "\n", FILE_APPEND);
        throw new \RuntimeException('Not today');
    }
}

function send(): void
{
    \Resque::setBackend(getenv('REDIS_BACKEND'));
    $kernel = ['kernel.project_dir' => getcwd(), 'kernel.environment' => 'prod', 'kernel.debug' => false];
    $bundle = new \ResqueBundle\Resque\Resque($kernel);
    $bundle->setGlobalRetryStrategy([0, 0]);
    $bundle->enqueue(new Greet());
}
