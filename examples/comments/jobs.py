"""The Python half: tell a post's followers about a new comment."""

import time

from pyresque import current_job, job

FOLLOWERS = ["author", "editor", "first commenter", "subscriber"]


@job("CommentNotification", queue="notification")
def notify(comment: str) -> dict[str, object]:
    """Tell each follower of the post about a comment."""
    if "://" in comment:
        raise ValueError("A comment must not contain a link.")
    for sent, follower in enumerate(FOLLOWERS):
        current_job().progress({"sent": sent, "of": len(FOLLOWERS)})
        time.sleep(0.5)  # stands in for a mail server
        print(f"Told the {follower} about {comment!r}")
    return {"sent": len(FOLLOWERS), "of": len(FOLLOWERS), "comment": comment}
