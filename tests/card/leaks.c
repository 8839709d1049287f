// SPDX-License-Identifier: MIT
/* Unicorn 2.1 loses 32 bytes of its own with each engine that is closed, which must fail no test. */
#include <unicorn/unicorn.h>

#if defined(__SANITIZE_ADDRESS__) && UC_API_MAJOR == 2 && UC_API_MINOR == 1
#include <sanitizer/lsan_interface.h>

const char *__lsan_default_suppressions(void)
{
	return "leak:libunicorn.so\n";
}

const char *__lsan_default_options(void)
{
	return "print_suppressions=0";
}
#endif
