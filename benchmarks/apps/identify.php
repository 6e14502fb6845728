<?php
// Says which php-resque an autoloader leads to. Resque::VERSION does not tell them apart.

require $argv[1];
echo json_encode([
    'modern' => class_exists('Resque_Job_PID'),
    'bin' => dirname((new ReflectionClass('Resque'))->getFileName(), 2) . '/bin',
    'extensions' => array_values(array_filter(
        ['ctype', 'pcntl', 'posix', 'igbinary', 'msgpack', 'redis'],
        fn ($name) => extension_loaded($name) && is_file(PHP_EXTENSION_DIR . "/$name.so")
    )),
]);
