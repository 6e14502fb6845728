<?php
// A PHP application that uses Pyresque\Job. handles.py calls these functions.

require __DIR__ . '/../compat/php/boot.php';
require __DIR__ . '/../compat/php/serve.php';
require getenv('CHAOS_STUBS');

function enqueue(string $queue, string $class, array $args, array $options): string
{
    return Pyresque\Job::enqueue($queue, $class, $args, $options)->token;
}

function state(string $token): ?string
{
    return (new Pyresque\Job($token))->state();
}

function cancel(string $token): bool
{
    return (new Pyresque\Job($token))->cancel();
}

serve();
