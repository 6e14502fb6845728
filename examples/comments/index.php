<?php
// The PHP half. `pyresque stubs php -o stubs.php` writes CommentNotification and Pyresque\Job.
error_reporting(E_ALL & ~E_DEPRECATED); // PHP 8 prints php-resque's, which breaks a redirect
require getenv('PHP_RESQUE_AUTOLOAD');
require __DIR__ . '/stubs.php';
$resque = class_exists('Resque') ? 'Resque' : 'Resque\Resque'; // its name on the develop branch
$resque::setBackend(getenv('REDIS_BACKEND') ?: 'localhost:6379');

// A real page would check that the token is this user's.
$job = is_string($_GET['job'] ?? null) ? new Pyresque\Job($_GET['job']) : null;
$error = null;
if (is_string($_POST['comment'] ?? null)) {
    try {
        header('Location: ?job=' . CommentNotification::dispatch($_POST['comment'])->token, true, 303);
        exit;
    } catch (Exception $refusal) {
        [$job, $error] = [null, "The comment was not sent. {$refusal->getMessage()}"];
    }
} elseif ($job && isset($_POST['cancel'])) {
    header('Location: ?job=' . urlencode($job->token) . ($job->cancel(3) ? '' : '&cancelling'), true, 303);
    exit;
}

$state = $job ? $job->state() : null;
$isOpen = $state === 'waiting' || $state === 'running';
$error = $job ? $job->error() : $error;
$done = $state === 'complete' ? $job->wait() : ($job ? $job->progress() : null);
?>
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Comments</title>
<style>
  body, input, button { font: 1rem/1.5 sans-serif; }
  #error { color: #b00020; }
</style>
<form method="post">
  <label>Comment <input name="comment" required></label>
  <button>Post</button>
</form>
<div id="job" aria-live="polite">
<?php if ($state): ?>
<p><?= ucfirst($state) ?></p>
<?php elseif ($job): ?>
<p>There is no such job, or it ended over a day ago.</p>
<?php endif ?>
<?php if ($done): ?>
<progress value="<?= (int) $done['sent'] ?>" max="<?= (int) $done['of'] ?>"></progress>
<?php endif ?>
<?php if ($state === 'complete'): ?>
<p>Told <?= (int) $done['sent'] ?> followers about <q><?= htmlspecialchars($done['comment']) ?></q></p>
<?php elseif ($error): ?>
<p id="error"><?= htmlspecialchars($error) ?></p>
<?php elseif ($isOpen && isset($_GET['cancelling'])): ?>
<p>It will be cancelled as soon as a worker can do so.</p>
<?php endif ?>
</div>
<?php if ($isOpen): ?>
<form id="cancel" method="post"><button name="cancel">Cancel</button></form>
<?php endif ?>
<script type="module">
// Only the job's part of the page is renewed, so the forms keep their text and their focus.
while (document.getElementById('cancel')) {
  await new Promise((resolve) => setTimeout(resolve, 500));
  // While Redis or the server is down, the last state stays.
  const html = await fetch('').then((response) => response.text()).catch(() => '');
  const page = new DOMParser().parseFromString(html, 'text/html');
  if (!page.getElementById('job')) continue;
  document.getElementById('job').innerHTML = page.getElementById('job').innerHTML;
  if (!page.getElementById('cancel')) document.getElementById('cancel').remove();
}
</script>
