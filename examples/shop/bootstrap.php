<?php
// An application's APP_INCLUDE, as php-resque's worker would load it. Nothing here knows pyresque.

namespace Shop;

abstract class Job
{
    public $args;
    public $queue;
    public $job;
}

class SendReceipt extends Job
{
    public function perform()
    {
        return "PHP sent the receipt for order {$this->args['order']}";
    }
}

class Recommend extends Job
{
    public function perform()
    {
        return "PHP recommends the bestsellers to customer {$this->args['customer']}";
    }
}
