<?php
// `Library\X` is the class that php-resque 1.x calls X, also on the develop branch, which renamed
// them all. The old names stay undefined there, so that code which needs them fails as for a user.

spl_autoload_register(function (string $alias) {
    if (!str_starts_with($alias, 'Library\\')) {
        return;
    }
    $name = substr($alias, strlen('Library\\'));
    $renamed = [
        'Resque' => 'Resque\Resque',
        'Resque_Event' => 'Resque\Event',
        'Resque_Failure' => 'Resque\FailureHandler',
        'Resque_Failure_Redis' => 'Resque\Failure\RedisFailure',
        'Resque_Job_DontPerform' => 'Resque\Exceptions\DoNotPerformException',
        'Resque_Job_PID' => 'Resque\Job\PID',
        'Resque_Job_Status' => 'Resque\Job\Status',
        'Resque_Redis' => 'Resque\Redis',
        'Resque_Stat' => 'Resque\Stat',
        'Resque_Worker' => 'Resque\Worker\ResqueWorker',
        'ResqueScheduler' => 'Resque\Scheduler',
        'ResqueScheduler_Worker' => 'Resque\Worker\SchedulerWorker',
    ];
    if (isset($renamed[$name])) {
        class_alias(class_exists('Resque\Resque') ? $renamed[$name] : $name, $alias);
    }
});
