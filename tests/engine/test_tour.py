from kiosk_tui.demo.guide import PROMPTS
from kiosk_tui.demo.tour import copy_kiosque, script


async def test_the_tour_fills_the_window_compacts_it_and_wins_the_cache_back(serve, kiosk, root):
    serve(script(0))
    driver = await kiosk(at=copy_kiosque(root))
    sizes = []
    for step in PROMPTS[:-1]:
        outcome = await (driver.command(step) if step.startswith("/") else driver.say(step))
        sizes.append(driver.window.used)
    ledger = driver.workbench.conversation.ledger
    assert 55_000 < sizes[2] < 65_000 and sizes[3] < 8_000
    assert ledger.hit_rate > 0.9 and ledger.last_hit_rate > 0.9 and "1 miss" in outcome
    assert "Order 1008" in driver.window.items[-1].text
    await driver.say(PROMPTS[-1])
    assert "`split_evenly`" in driver.window.items[-1].text and driver.window.used < sizes[-1] + 2000
