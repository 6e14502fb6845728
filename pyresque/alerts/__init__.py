"""`NOTIFY`: sending the problems that the checks find, once for the whole fleet."""
