<?php
// The PHP half. Nothing here knows that the worker is Python.
error_reporting(E_ALL & ~E_DEPRECATED); // PHP 8 prints php-resque's, which breaks a redirect
require getenv('PHP_RESQUE_AUTOLOAD');
if (!class_exists('Resque')) { // php-resque's develop branch has other names for these
    class_alias('Resque\Resque', 'Resque');
    class_alias('Resque\Job\Status', 'Resque_Job_Status');
}
Resque::setBackend(getenv('REDIS_BACKEND') ?: 'localhost:6379');

if (is_string($_POST['comment'] ?? null)) {
    $args = ['comment' => $_POST['comment']];
    $token = Resque::enqueue('notification', 'CommentNotification', $args, true);
    header("Location: ?job=$token", true, 303);
    exit;
}

$job = is_string($_GET['job'] ?? null) ? new Resque_Job_Status($_GET['job']) : null;
$state = $job ? [1 => 'Waiting', 'Running', 'Failed', 'Complete'][$job->status()] ?? null : null;
$result = $state ? $job->result() : null;
?>
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Comments</title>
<style>body, input, button { font: 1rem/1.5 sans-serif; }</style>
<form method="post">
  <label>Comment <input name="comment" required></label>
  <button>Post</button>
</form>
<div id="job" data-state="<?= $state ?>">
<?php if ($state): ?>
<p><?= $state ?></p>
<?php endif ?>
<?php if ($result): ?>
<progress value="<?= (int) $result['sent'] ?>" max="<?= (int) $result['of'] ?>"></progress>
<?php endif ?>
<?php if ($state === 'Complete'): ?>
<p>Told <?= (int) $result['sent'] ?> followers about <q><?= htmlspecialchars($result['comment']) ?></q></p>
<?php endif ?>
</div>
<script type="module">
// Only the job's part of the page is renewed, so the form keeps what is being typed.
while (['Waiting', 'Running'].includes(document.getElementById('job').dataset.state)) {
  await new Promise((resolve) => setTimeout(resolve, 500));
  // While Redis or the server is down, the last state stays.
  const html = await fetch('').then((response) => response.text()).catch(() => '');
  const job = new DOMParser().parseFromString(html, 'text/html').getElementById('job');
  if (job) document.getElementById('job').replaceWith(job);
}
</script>
