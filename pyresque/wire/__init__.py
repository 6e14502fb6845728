"""php-resque's formats. Pure: nothing here does I/O."""
