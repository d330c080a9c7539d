"""Finding peers on the local network by mDNS, with no standing query. An address is only a hint."""

import asyncio
import ipaddress
import logging
from collections.abc import Callable
from contextlib import suppress

from zeroconf import (
    DNSAddress,
    DNSOutgoing,
    DNSQuestion,
    DNSService,
    InterfaceChoice,
    IPVersion,
    RecordUpdate,
    RecordUpdateListener,
    ServiceInfo,
    Zeroconf,
)
from zeroconf import Error as ZeroconfError
from zeroconf.asyncio import AsyncZeroconf

from ygg_sync.link.members.peers import MAX_HOSTS
from ygg_sync.link.network.addresses import Address, Announcement, label_of

log = logging.getLogger(__name__)

SERVICE = "_ygg._tcp.local."
_TYPE_PTR, _CLASS_IN, _QUERY = 12, 1, 0
_GOODBYE_S = 0.5


class Discovery(RecordUpdateListener):
    def __init__(self, on_announcement: Callable[[Announcement], None]) -> None:
        self._on_announcement = on_announcement
        self._responders: list[AsyncZeroconf] = []

    async def announce(
        self, fingerprint: str, instance: str, addresses: list[Address], port: int
    ) -> None:
        """Start afresh on these addresses. A failure only means that saved addresses must do.

        Each interface has its own responder, which tells only that interface's addresses. Linux
        lets one socket join 20 multicast groups, and a peer dials only a few addresses.
        """
        await self.close()
        label = label_of(fingerprint, instance)
        for interface in dict.fromkeys(each.interface for each in addresses):
            own = [each for each in addresses if each.interface == interface][:MAX_HOSTS]
            info = ServiceInfo(
                SERVICE,
                f"{label}.{SERVICE}",
                port=port,
                server=f"{label}.local.",
                parsed_addresses=[address.host for address in own],
            )
            try:
                self._responders.append(responder := _open(own[0]))
                responder.zeroconf.async_add_listener(self, None)
                # The name is random, so there is no need to probe for a clash.
                await responder.async_register_service(info, cooperating_responders=True)
            except (OSError, RuntimeError, ZeroconfError) as error:
                log.warning("peers cannot be discovered on %s: %r", interface, error)

    def ask(self) -> None:
        """One question. It lists no known answers, so a stale cache cannot silence a peer."""
        for responder in self._responders:
            question = DNSOutgoing(_QUERY)
            question.add_question(DNSQuestion(SERVICE, _TYPE_PTR, _CLASS_IN))
            responder.zeroconf.async_send(question)

    async def close(self) -> None:
        responders, self._responders = self._responders, []
        await asyncio.gather(*map(_close, responders))

    def async_update_records(self, zc: Zeroconf, now: float, records: list[RecordUpdate]) -> None:
        # Goodbyes and the cache's expiries come this way too, and are no events.
        fresh = [update.new for update in records if not update.new.is_expired(now)]
        for service in fresh:
            if isinstance(service, DNSService) and service.key.endswith(SERVICE):
                hosts = [
                    str(ipaddress.ip_address(record.address))
                    for record in fresh
                    if isinstance(record, DNSAddress) and record.key == service.server_key
                    if len(record.address) in (4, 16)
                ]
                if hosts:
                    label = service.key.partition(".")[0]
                    self._on_announcement(
                        Announcement(label, tuple(sorted(hosts)[:MAX_HOSTS]), service.port)
                    )


def _open(address: Address) -> AsyncZeroconf:
    if address.version == 6:
        return AsyncZeroconf(InterfaceChoice.All, ip_version=IPVersion.V6Only)
    return AsyncZeroconf([address.host])


async def _close(responder: AsyncZeroconf) -> None:
    # Peers ignore goodbyes, and sending them would hold up a stop.
    registry = responder.zeroconf.registry
    registry.async_remove(registry.async_get_service_infos())
    with suppress(OSError, ZeroconfError):
        async with asyncio.timeout(_GOODBYE_S):
            await responder.async_close()
