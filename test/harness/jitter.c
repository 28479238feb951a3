/*
 * jitter.c
 *	  Preloaded into a server, stalls its processes now and then, as a busy machine would.
 *
 * A process stalls where races are likeliest to show: as it starts, just after it has woken
 * another, and at a random instruction some time after it was woken itself.
 */
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define CHANCE_AT_START 0.3
#define CHANCE_AFTER_WAKING_ANOTHER 0.1
#define CHANCE_WHEN_WOKEN 0.05

static bool is_child;
static timer_t timer;
static unsigned short seed[3];

/* As many short ones as long ones, on a logarithmic scale. */
static struct timespec
random_time(double least_us, double most_us)
{
	return (struct timespec){0, (long) (1000 * least_us * pow(most_us / least_us, erand48(seed)))};
}

static void
stall(double most_us)
{
	struct timespec time = random_time(100, most_us);
	int saved_errno = errno;

	while (nanosleep(&time, &time) != 0)
		;
	errno = saved_errno;
}

static void
on_timer(int number)
{
	stall(100000);
}

/* Every child of the postmaster calls this as it starts. */
pid_t
setsid(void)
{
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};

	sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = on_timer, .sa_flags = SA_RESTART}, NULL);
	is_child =
		getentropy(seed, sizeof(seed)) == 0 && timer_create(CLOCK_MONOTONIC, &event, &timer) == 0;
	if (is_child && erand48(seed) < CHANCE_AT_START)
		stall(300000);
	return (pid_t) syscall(SYS_setsid);
}

int
kill(pid_t pid, int number)
{
	int result = (int) syscall(SYS_kill, pid, number);

	if (is_child && erand48(seed) < CHANCE_AFTER_WAKING_ANOTHER)
		stall(10000);
	return result;
}

int
epoll_wait(int set, struct epoll_event *events, int count, int timeout)
{
	int result = epoll_pwait(set, events, count, timeout, NULL);

	if (result >= 0 && is_child && erand48(seed) < CHANCE_WHEN_WOKEN)
		timer_settime(timer, 0, &(struct itimerspec){.it_value = random_time(5, 5000)}, NULL);
	return result;
}
