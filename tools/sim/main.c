// SPDX-License-Identifier: MIT
/* qnpu-sim: all the cards of one guest. */
#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <qrt/analog.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "qemu.h"
#include "setting.h"

#define FIRST_SERIAL 0x514e505500000001

struct slot {
	uint64_t controls[SIM_CONTROL_COUNT];
	pthread_t thread;
	int socket;
	bool used;
};

static struct slot slots[SIM_MAX_CARDS];
static bool iommu;
static uint64_t strays;

static void usage(void)
{
	printf("Usage: qnpu-sim --qtest FD --plug FD [OPTION]...\n"
	       "Simulates qnpu cards for QEMU. tools/vm/run starts it; see docs/simulator.md.\n\n"
	       "  --qtest FD  QEMU's qtest socket\n"
	       "  --plug FD   a socket that brings cards: for each, a byte with its number, and\n"
	       "              the socket of its x-pci-proxy-dev. Closing it ends the program.\n"
	       "  --iommu     the guest has an intel-iommu\n"
	       "  --analog PROFILE\n"
	       "              the cards multiply as this analog model does\n"
	       "  --plugin [CARD:]FILE[,ARGUMENT]\n"
	       "              a shared library that stands in for a unit or for the whole card\n"
	       "  --log FILE  logs register accesses, DMA and interrupts\n"
	       "  --set [CARD:]NAME=VALUE\n"
	       "              sets a control of one card, or of all\n");
	list_controls();
}

struct range {
	unsigned int first, last;
};

/* Takes "CARD:" off the front of an option's value. Without it, the option is for every card. */
static struct range parse_cards(char **text)
{
	unsigned int card;

	if ((*text)[strspn(*text, "0123456789")] != ':')
		return (struct range){ 0, SIM_MAX_CARDS - 1 };
	card = parse_number(strsep(text, ":"), SIM_MAX_CARDS - 1);
	return (struct range){ card, card };
}

static void apply_setting(char *text)
{
	struct range cards = parse_cards(&text);
	uint64_t value;
	enum sim_control control = parse_setting(text, &value);

	if (control == SIM_POKE || control == SIM_SEND_IRQ || control == SIM_CRASH_NOW)
		errx(EXIT_USAGE, "'%s' acts at once, so only a running guest can set it", text);
	for (unsigned int card = cards.first; card <= cards.last; card++)
		slots[card].controls[control] = value;
}

static void apply_plugin(char *text)
{
	struct range cards = parse_cards(&text);
	const char *file = strsep(&text, ",");

	for (unsigned int card = cards.first; card <= cards.last; card++) {
		const char *problem = card_use_plugin(card, file, text ? text : "");

		if (problem)
			errx(EXIT_USAGE, "cannot use the plug-in %s: %s", file, problem);
	}
}

static FILE *open_log(const char *path)
{
	FILE *log = fopen(path, "we");

	if (!log)
		err(EXIT_USAGE, "cannot write %s", path);
	/* So that the last lines are there even if a plug-in crashes. */
	setlinebuf(log);
	card_use_log(log);
	return log;
}

static void *serve(void *arg)
{
	struct slot *slot = arg;

	proxy_serve(slot->socket, SIM_BUS(slot - slots), iommu, slot->controls);
	return NULL;
}

/* Takes the card out, and leaves the controls as the next one starts with them. */
static void empty(struct slot *slot)
{
	if (!slot->used)
		return;
	shutdown(slot->socket, SHUT_RDWR);
	pthread_join(slot->thread, NULL);
	close(slot->socket);
	strays += slot->controls[SIM_STRAYS];
	memset(slot->controls, 0, SIM_NO_EVENTS * sizeof(*slot->controls));
	slot->controls[SIM_BUS_BYTES] = 0;
	slot->controls[SIM_LOSE_MEMORY] = 0;
	slot->used = false;
}

static void take_cards(int plug)
{
	int fds[MAX_FDS];
	uint8_t card = 0;

	/* The first byte says that the options were good. */
	if (write(plug, &card, 1) != 1)
		err(EXIT_FAILURE, "cannot use the --plug socket");

	while (receive(plug, &card, 1, fds) == 1 && card < SIM_MAX_CARDS) {
		struct slot *slot = &slots[card];

		empty(slot);
		slot->socket = fds[0];
		slot->used = true;
		if (pthread_create(&slot->thread, NULL, serve, slot))
			errx(EXIT_FAILURE, "cannot start a thread");
	}
	for (card = 0; card < SIM_MAX_CARDS; card++)
		empty(&slots[card]);
}

/* A guest under QEMU has AVX2 but no AVX-512, and its emulator must give the card's bits. */
static void configure_engine(void)
{
	const char *isa = "ref";

#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
		isa = "avx2";
#endif
	setenv("QRT_ISA", isa, false);
	setenv("QRT_NUM_THREADS", "1", false);
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "qtest", required_argument, NULL, 'q' },
		{ "plug", required_argument, NULL, 'p' },
		{ "set", required_argument, NULL, 's' },
		{ "iommu", no_argument, NULL, 'i' },
		{ "help", no_argument, NULL, 'h' },
		{ "analog", required_argument, NULL, 'a' },
		{ "plugin", required_argument, NULL, 'P' },
		{ "log", required_argument, NULL, 'l' },
		{ 0 },
	};
	int qtest = -1, plug = -1, option;
	struct qrt_analog *analog;
	FILE *log = NULL;

	configure_engine();
	for (int card = 0; card < SIM_MAX_CARDS; card++)
		slots[card].controls[SIM_SERIAL] = FIRST_SERIAL + card;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		switch (option) {
		case 'q':
			qtest = parse_number(optarg, INT_MAX);
			break;
		case 'p':
			plug = parse_number(optarg, INT_MAX);
			break;
		case 's':
			apply_setting(optarg);
			break;
		case 'i':
			iommu = true;
			break;
		case 'a':
			if (qrt_analog_load(optarg, &analog))
				errx(EXIT_USAGE, "%s", qrt_error_message());
			card_use_analog(analog);
			break;
		case 'P':
			apply_plugin(optarg);
			break;
		case 'l':
			log = open_log(optarg);
			break;
		case 'h':
			usage();
			return EXIT_SUCCESS;
		default:
			return EXIT_USAGE;
		}
	}
	if (qtest < 0 || plug < 0 || optind != argc)
		errx(EXIT_USAGE, "needs --qtest and --plug, and takes no operands; see --help");

	signal(SIGPIPE, SIG_IGN);
	qtest_start(qtest);
	take_cards(plug);
	if (log && ferror(log))
		errx(EXIT_FAILURE, "some of the log could not be written");
	if (strays)
		errx(EXIT_FAILURE, "stray DMA accesses: %" PRIu64, strays);
	return EXIT_SUCCESS;
}
