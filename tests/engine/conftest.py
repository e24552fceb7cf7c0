import pytest

from kiosk_tui.contracts import records
from kiosk_tui.demo.replies import Reply, Say


@pytest.fixture
def act(serve):
    """Have the model make some calls in one reply, and return what each told it. `then` are later replies."""
    replies = []
    serve(lambda request: replies.pop(0) if replies else Reply(Say("Done.")))

    async def act(driver, *calls, then=()):
        replies[:] = [Reply(*calls, chunk=1000), *then]
        earlier = len(driver.of(records.Reply))
        await driver.say("go")
        results = {result.call_id: result.content for result in driver.of(records.Result)}
        ids = [block["id"] for block in driver.of(records.Reply)[earlier].content]
        return ["\n".join(block["text"] for block in results[id]) for id in ids]

    return act
