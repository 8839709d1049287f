// SPDX-License-Identifier: MIT
// Runs sf16_unit.sv on the files of `qrt vectors write --unit sf16 DIR`, given +vectors=DIR, and
// leaves its results there for `qrt vectors check DIR`.
module sf16_bench;
	localparam int MEMORY = 1 << 16, SLOTS = 64, EVENTS = 8;

	logic [63:0] index[4], head[6], slots[3 * SLOTS], events[EVENTS];
	logic [7:0] bytes[256], memory[MEMORY];

	logic clock = 0, reset = 1, start = 0, ready = 0;
	logic busy, known, request, write;
	logic [2047:0] command;
	logic [15:0] slot;
	logic [63:0] offset, write_data, read_data, saturated, div0, invalid;
	logic [3:0] size;
	string folder, name;

	sf16_unit unit (.*);

	always #1 clock = !clock;

	// The memory acts on a falling edge, and keeps the unit waiting every other cycle.
	always @(negedge clock) begin
		automatic int address = int'(slots[3 * slot] + offset);

		foreach (bytes[n])
			command[8 * n +: 8] <= bytes[n];
		ready <= !ready;
		for (int n = 0; n < int'(size) && request && !ready; n++)
			if (write)
				memory[address + n] = write_data[8 * n +: 8];
			else
				read_data[8 * n +: 8] <= memory[address + n];
	end

	initial begin
		if (!$value$plusargs("vectors=%s", folder))
			$fatal(1, "give +vectors=DIR");
		$readmemh({folder, "/index.hex"}, index);
		if (index[1] != 1)
			$fatal(1, "%s does not hold vectors of version 1", folder);
		@(posedge clock);
		@(negedge clock) reset = 0;

		for (int number = 0; number < int'(index[2]); number++) begin
			name = $sformatf("%s/%04d", folder, number);
			$readmemh({name, ".head.hex"}, head);
			if (head[1] != 256 || head[3] > 64'(MEMORY))
				$fatal(1, "%s does not fit this bench", name);
			$readmemh({name, ".command.hex"}, bytes);
			$readmemh({name, ".slots.hex"}, slots);
			$readmemh({name, ".before.hex"}, memory);

			@(negedge clock) start = 1;
			@(negedge clock) start = 0;
			if (!known)
				$fatal(1, "the unit lacks the command of %s", name);
			while (busy)
				@(negedge clock);

			events = '{saturated, div0, invalid, 0, 0, 0, 0, 0};
			$writememh({name, ".got-memory.hex"}, memory, 0, int'(head[3]) - 1);
			$writememh({name, ".got-events.hex"}, events);
		end
		$finish;
	end
endmodule
