from pyresque import job


@job(r"Shop\Recommend")
def recommend(customer: int) -> str:
    return f"Python recommends something new to customer {customer}"
