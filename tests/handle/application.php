<?php
// A PHP application with the stubs. It evaluates each line that it is sent, and answers in JSON.

require getenv('PHP_RESQUE_AUTOLOAD');
require __DIR__ . '/../../compat/php/library.php';
require __DIR__ . '/../../compat/php/serve.php';
require 'stubs.php';

error_reporting(E_ALL & ~E_DEPRECATED);
ini_set('default_socket_timeout', 1);
class_alias(Pyresque\Job::class, 'Job');
Library\Resque::setBackend(getenv('REDIS_BACKEND'));
Library\Resque_Redis::prefix(getenv('PREFIX') ?: 'resque');

function evaluate(string $expression, ...$values)
{
    return eval("return $expression;");
}

function on(string $token, string $method, ...$args)
{
    return (new Job($token))->$method(...$args);
}

function enqueue(string $class, ?array $args, array $options)
{
    return Job::enqueue('q', $class, $args, $options)->token;
}

/** Vetoes a job with the argument `veto`, and notes the ids of the others. */
function listen()
{
    $veto = class_exists('Resque') ? 'Resque_Job_DontCreate' : 'Resque\Exceptions\DoNotCreateException';
    Library\Resque_Event::listen('beforeEnqueue', fn ($class, $args, $queue, $id) => in_array('veto', $args) && throw new $veto());
    Library\Resque_Event::listen('afterEnqueue', fn ($class, $args, $queue, $id) => $GLOBALS['heard'][] = $id);
}

serve();
