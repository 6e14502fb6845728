<?php
// The PHP application: its set-up, and the one job that stays in PHP.
error_reporting(E_ALL & ~E_DEPRECATED); // PHP 8 prints php-resque's, which breaks a redirect
require_once getenv('PHP_RESQUE_AUTOLOAD');
if (!class_exists('Resque')) { // php-resque's develop branch has other names for these
    class_alias('Resque\Resque', 'Resque');
    class_alias('Resque\Job\Status', 'Resque_Job_Status');
}

class ImportFinished
{
    public $args;
    public $queue;
    public $job;

    public function perform()
    {
        unlink($this->args['path']);
        $rows = $this->args['previous'];
        return "Imported {$rows['complete']} rows, and refused {$rows['failed']}.";
    }
}
