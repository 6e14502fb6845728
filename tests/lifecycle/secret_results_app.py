from pyresque import chain, group, job


@job("Login", queue="q")
@job("CalmLogin", debounce=0.05)
def login(password, text="logged in with {}"):
    return text.format(password)


@job("ManyLogins", batch=5)
def many_logins(items: list[dict]):
    return [login(**item) for item in items]


@job("Repeat", queue="q")
def repeat(previous=None):
    return previous


@job("Refuse", queue="q")
def refuse(previous):
    raise ValueError(f"cannot use {previous}")


@job("Notify")
def notify(device_tokens: list[str]):
    return [{token: "sent"} for token in device_tokens]


@job("LoginFlow")
def login_flow(password):
    return chain(group([login.prepare(password)], collect=True), repeat.prepare())
