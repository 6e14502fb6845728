<?php
// The page enqueues one tracked job. Nothing here knows that it becomes thousands.
require __DIR__ . '/app.php';
Resque::setBackend(getenv('REDIS_BACKEND') ?: 'localhost:6379');

if (isset($_POST['rows'])) {
    $csv = "sku,price\n";
    for ($n = 1; $n <= min((int) $_POST['rows'], 100000); $n++) {
        $csv .= "SKU-$n," . ($n % 2000 ? '9.99' : 'ask us') . "\n";
    }
    file_put_contents($path = tempnam(sys_get_temp_dir(), 'catalogue'), $csv);
    $token = Resque::enqueue('catalogue', 'ImportCatalogue', ['path' => $path], true);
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
<title>Catalogue import</title>
<style>body, input, button { font: 1rem/1.5 sans-serif; }</style>
<form method="post">
  <label>Rows <input name="rows" type="number" value="5000" min="0" max="100000"></label>
  <button>Import</button>
</form>
<div id="job" data-state="<?= $state ?>">
<p><?= $state ?></p>
<?php if (is_array($result)): ?>
<progress value="<?= $result['complete'] + $result['failed'] ?>" max="<?= (int) $result['total'] ?>"></progress>
<?php elseif ($result): ?>
<p><?= htmlspecialchars($result) ?></p>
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
