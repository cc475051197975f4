import os


def handler(event: object, context: object) -> dict[str, str]:
    return {"message": f"Hello from {os.environ['STAGE']}"}
