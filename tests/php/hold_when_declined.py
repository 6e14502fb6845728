from pyresque import Retry, hooks


@hooks.middleware
def hold_when_declined(job):
    try:
        yield
    except Exception as error:
        if type(error).__name__ == r"App\Declined":
            raise Retry(after=60, hold=True) from error
        raise
