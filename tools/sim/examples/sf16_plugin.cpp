// SPDX-License-Identifier: MIT
// Makes sf16_unit.sv a plug-in: it turns the clock, and serves the memory port from the host.
#include <cstring>
#include <qnpu_sim.h>

#include "Vsf16_unit.h"

namespace
{
struct unit {
	qnpu_sim_host *host = nullptr;
	VerilatedContext context;
	Vsf16_unit rtl{ &context };

	void tick()
	{
		rtl.clock = 0;
		rtl.eval();
		rtl.clock = 1;
		rtl.eval();
	}

	void pulse(CData &signal)
	{
		signal = 1;
		tick();
		signal = 0;
	}

	// Both the host and Verilator keep the low byte first.
	qnpu_fault serve()
	{
		if (rtl.write)
			return host->write_slot(host, rtl.slot, rtl.offset, &rtl.write_data,
						rtl.size);
		return host->read_slot(host, rtl.slot, rtl.offset, &rtl.read_data, rtl.size);
	}
};

void *unit_open(qnpu_sim_host *host, const char *)
{
	unit *u = new unit;

	u->host = host;
	u->rtl.ready = 1;
	return u;
}

void unit_close(void *self)
{
	unit *u = static_cast<unit *>(self);

	u->rtl.final();
	delete u;
}

void unit_reset(void *self)
{
	unit *u = static_cast<unit *>(self);

	u->pulse(u->rtl.reset);
}

int unit_run(void *self, const qnpu_cmd *cmd, uint64_t events[QNPU_MAX_EVENTS])
{
	unit *u = static_cast<unit *>(self);

	static_assert(sizeof(u->rtl.command) == sizeof(*cmd), "the port holds one command");
	std::memcpy(u->rtl.command.data(), cmd, sizeof(*cmd));
	u->pulse(u->rtl.start);
	if (!u->rtl.known)
		return QNPU_SIM_DECLINED;

	while (u->rtl.busy) {
		qnpu_fault fault = u->rtl.request ? u->serve() : QNPU_FAULT_NONE;

		if (fault)
			return fault;
		if (u->host->halted(u->host))
			return QNPU_FAULT_UNIT;
		u->tick();
	}
	events[QNPU_EVENT_SATURATED] += u->rtl.saturated;
	events[QNPU_EVENT_DIV0] += u->rtl.div0;
	events[QNPU_EVENT_INVALID] += u->rtl.invalid;
	return QNPU_FAULT_NONE;
}
} // namespace

const struct qnpu_sim_plugin qnpu_sim_plugin = {
	.version = QNPU_SIM_VERSION,
	.unit = QNPU_CAP_SF16,
	.open = unit_open,
	.close = unit_close,
	.reset = unit_reset,
	.run = unit_run,
	.read = nullptr,
	.write = nullptr,
	.step = nullptr,
};
