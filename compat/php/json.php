<?php
// PHP's own JSON functions. Values come serialize()d, so that no JSON parser stands in between.

require __DIR__ . '/serve.php';

function encode(string $serialized)
{
    return json_encode(unserialize(base64_decode($serialized), ['allowed_classes' => false]));
}

function accepts(string $text): bool
{
    json_decode(base64_decode($text), true);
    return json_last_error() === JSON_ERROR_NONE;
}

/** A number too large for a float is read as INF, which PHP then cannot write. */
function overflows(string $text): bool
{
    json_encode(json_decode(base64_decode($text), true));
    return json_last_error() === JSON_ERROR_INF_OR_NAN;
}

function reads_as(string $text, string $serialized): bool
{
    return json_decode(base64_decode($text), true) === unserialize(base64_decode($serialized));
}

serve();
