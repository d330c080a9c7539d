"""Which model distils a transcript, and how much of a host's quota is left to it today."""

import time

from ygg.models import chat, headless
from ygg.models.catalog import ModelError
from ygg.store.context import Context

_TOPIC = "distill_quota"


class Distillers:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.are_hosts = headless.is_chosen(context.settings)
        self._models: dict[str, chat.Model] = {}

    def name_for(self, writer: str) -> str:
        """The host whose command gets what `writer` wrote, or `server`."""
        return headless.host_for(self._context.settings, writer)

    def serves(self, writer: str) -> bool:
        return not self.are_hosts or bool(headless.program_of(self.name_for(writer)))

    def model_for(self, writer: str) -> chat.Model:
        name, context = self.name_for(writer), self._context
        if name not in self._models:
            self._models[name] = (
                headless.HeadlessModel(name, context.home, context.settings)
                if self.are_hosts
                else chat.ChatModel(context.settings)
            )
        return self._models[name]

    def calls_left(self) -> int:
        return max(0, self._cap() - self._calls_today())

    def count_call(self) -> None:
        """Before the call, since one that fails may cost as much. Raises at the cap."""
        if not self.are_hosts:
            return
        if not self.calls_left():
            raise ModelError(
                f"today's cap of {self._cap()} calls to the hosts is reached",
                "Wait until tomorrow, or raise distill_daily_calls",
            )
        self._context.save_facts(_TOPIC, {"day": self._today(), "calls": self._calls_today() + 1})

    def _cap(self) -> int:
        return self._context.settings.number("distill_daily_calls")

    def _calls_today(self) -> int:
        spent = self._context.facts(_TOPIC)
        return int(spent["calls"]) if spent.get("day") == self._today() else 0

    def _today(self) -> str:
        return time.strftime("%Y-%m-%d", time.localtime(self._context.clock()))
