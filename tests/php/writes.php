<?php
// A job and a listener that write to Redis. It follows app.php.

use Library\{Resque, Resque_Event};

Resque_Event::listen('onFailure', fn () => Resque::redis()->del('lock'));

class Writes extends App\Base
{
    public function perform()
    {
        $read = ($held = Resque::redis())->get('note');
        $held->set('note', 'changed');
        while (getenv('MARK_EVENTS') && ($held->lpop('a') || $held->rawCommand('BRPOPLPUSH', 'a', 'a', 1))) {
        }
        unset($held);
        $this->job->updateStatus(2, 'halfway');
        Resque::setBackend(getenv('REDIS_BACKEND'));
        Resque::enqueue('other', 'Next', ['password' => 'hunter2']);
        throw new Exception("{$this->args['order']} has $read");
    }
}
