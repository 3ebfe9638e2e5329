import asyncio
import random

from tests.streams.stages import frame

from millsight.streams.publisher import MOST_AT_ONCE, publish_all


async def test_many_go_at_once_but_those_of_one_key_in_order():
    chance, stored, under_way, most = random.Random(0), [], set(), 0
    keys = [*map(str, range(250)), *chance.choices("abc", k=50)]
    messages = [frame(key, b"%d" % number) for number, key in enumerate(keys)]

    async def publish(message):
        nonlocal most
        under_way.add(message.value)
        most = max(most, len(under_way))
        for _ in range(chance.randrange(1, 5)):
            await asyncio.sleep(0)
        under_way.remove(message.value)
        stored.append(message)
        return message

    assert await publish_all(publish, messages) == messages
    assert most == MOST_AT_ONCE
    assert sorted(stored, key=lambda it: it.key) == sorted(messages, key=lambda it: it.key)
