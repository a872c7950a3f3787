"""Keeps a judge's replies with a trial, so that a regrade or the other side of a pair need not ask again."""

from collections import defaultdict
from collections.abc import Callable
from hashlib import sha256

from ...agent.providers.conversation import Conversation, Model, Reply
from ..record import Judgement, Offer


class RememberingJudge:
    """Stands in for the judge in one trial, and adds each of its replies to `kept`.

    `recall` gives the stored replies to a question. Each is used once, so that repeated judgements stay independent.
    """

    def __init__(
        self, judge: Model, kept: list[Judgement], recall: Callable[[str], list[Judgement]] = lambda _: []
    ) -> None:
        self.name = judge.name
        self._judge, self._kept, self._recall = judge, kept, recall
        self._times_asked: defaultdict[str, int] = defaultdict(int)

    async def reply(self, conversation: Conversation) -> Reply:
        question = sha256(ascii((self.name, conversation)).encode()).hexdigest()[:32]
        unused = self._recall(question)[self._times_asked[question] :]
        self._times_asked[question] += 1
        if unused:
            self._kept.append(unused[0])
            return Reply(unused[0].reply, model_version=unused[0].judge_version)
        reply = await self._judge.reply(conversation)
        if reply.stop == "complete":
            self._kept.append(Judgement(question=question, reply=reply.text, judge_version=reply.model_version))
        return reply

    async def preflight(self) -> None:
        await self._judge.preflight()


def asked_before(offer: Offer | None, question: str) -> list[Judgement]:
    return [found for found in (offer.judgements if offer else ()) if found.question == question]
