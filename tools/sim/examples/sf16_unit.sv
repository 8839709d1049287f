// SPDX-License-Identifier: MIT
// The sf16 unit of docs/card.md, at its simplest: one element at a time, through one memory port.
// It is written to be read. A real one would pipeline the divider and the square root.
module sf16_unit (
	input  logic          clock,
	input  logic          reset,

	// A cycle of start runs the command, which must hold still until busy falls.
	// Byte n of the command is bits 8n+7 to 8n.
	input  logic [2047:0] command,
	input  logic          start,
	output logic          busy,
	output logic          known,  // whether it can run the command
	output logic [63:0]   saturated,
	output logic [63:0]   div0,
	output logic [63:0]   invalid,

	// An access ends at the clock edge on which ready is high. The data are in the low bytes.
	output logic          request,
	output logic          write,
	output logic [15:0]   slot,
	output logic [63:0]   offset,
	output logic [3:0]    size,
	output logic [63:0]   write_data,
	input  logic [63:0]   read_data,
	input  logic          ready
);
	localparam logic [15:0] ADD = 16'h20, SUB = 16'h21, MUL = 16'h22, DIV = 16'h23,
				SQRT = 16'h24, MATVEC = 16'h25;
	localparam logic [15:0] ABSENT = 0, SF16 = 3, SF64 = 4;
	localparam logic signed [63:0] ONE = 32768, HALF = 16384, MOST = 32767, LEAST = -32768;

	// The operand that is being accessed. Each result takes them in the order IN0, IN1, IN2, OUT.
	typedef enum logic [1:0] {OUT, IN0, IN1, IN2} index_t;
	index_t index;
	logic [31:0] row, col, k;
	logic signed [63:0] a, b, sum;

	wire [15:0] opcode = command[0 +: 16];
	wire [31:0] rows = command[32 +: 32], cols = command[64 +: 32], depth = command[96 +: 32];
	wire [10:0] base = 256 + 256 * 11'(index);
	wire [15:0] dtype = command[base + 16 +: 16];
	wire wide = dtype == SF64;
	wire factor = opcode == MATVEC && (index == IN0 || index == IN1);
	wire [31:0] i = factor && index == IN1 ? col : row;
	wire [31:0] j = factor ? k : col;
	wire [63:0] element = 64'(i) * command[base + 128 +: 64] + 64'(j) * command[base + 192 +: 64];
	wire signed [63:0] value = wide ? read_data : 64'(signed'(read_data[15:0]));

	// A later form of a command sets a flag, a parameter or some padding, or has another type.
	always_comb begin
		known = opcode >= ADD && opcode <= MATVEC &&
			{command[16 +: 16], command[128 +: 128], command[1280 +: 768]} == 0;
		for (int at = 256; at < 1280; at += 256)
			known &= command[at + 16 +: 48] inside {48'(ABSENT), 48'(SF16), 48'(SF64)};
	end

	assign request = busy && dtype != ABSENT;
	assign write = index == OUT;
	assign slot = command[base +: 16];
	assign size = wide ? 8 : 2;
	assign offset = command[base + 64 +: 64] + element * 64'(size);

	// floor(n / d + 1/2). Verilog's own division cuts towards zero.
	function automatic logic signed [63:0] quotient(logic signed [63:0] n, logic signed [63:0] d);
		logic signed [63:0] top = d < 0 ? -2 * n - d : 2 * n + d;
		logic signed [63:0] bottom = d < 0 ? -2 * d : 2 * d;

		return (top < 0 ? top - bottom + 1 : top) / bottom;
	endfunction

	// The nearest integer to the root of n, found a bit at a time.
	function automatic logic signed [63:0] root(logic signed [63:0] n);
		logic signed [63:0] r = 0;

		for (int shift = 14; shift >= 0; shift--)
			if ((r + (1 << shift)) * (r + (1 << shift)) <= n)
				r += 1 << shift;
		return n - r * r > r ? r + 1 : r;
	endfunction

	// The result before it is clamped.
	logic signed [63:0] exact;
	always_comb
		case (opcode)
		ADD:     exact = a + b;
		SUB:     exact = a - b;
		DIV:     exact = b != 0 ? quotient(a * ONE, b) : a > 0 ? MOST : a < 0 ? LEAST : 0;
		SQRT:    exact = a < 0 ? 0 : root(a * ONE);
		MUL, MATVEC:
			 exact = (sum + HALF) >>> 15;
		default: exact = 0;
		endcase
	assign write_data = wide ? sum : exact > MOST ? MOST : exact < LEAST ? LEAST : exact;

	always_ff @(posedge clock)
		if (reset || start) begin
			busy <= !reset && known;
			index <= IN0;
			{row, col, k, a, b, sum, saturated, div0, invalid} <= 0;
		end else if (busy && (ready || !request))
			case (index)
			IN0: begin
				a <= value;
				index <= IN1;
			end
			IN1: begin
				b <= value;
				sum <= sum + a * (request ? value : ONE);
				k <= k + 1;
				index <= k + 1 < depth ? IN0 : IN2;
			end
			IN2: begin
				if (request)
					sum <= sum + (wide ? value : value * ONE);
				index <= OUT;
			end
			OUT: begin
				saturated <= saturated + 64'(!wide && (exact > MOST || exact < LEAST));
				div0 <= div0 + 64'(opcode == DIV && b == 0 && a != 0);
				invalid <= invalid + 64'(opcode == DIV && b == 0 && a == 0 ||
							 opcode == SQRT && a < 0);
				{k, sum} <= 0;
				col <= col + 1 == cols ? 0 : col + 1;
				row <= row + 32'(col + 1 == cols);
				busy <= col + 1 != cols || row + 1 != rows;
				index <= IN0;
			end
			endcase
endmodule
