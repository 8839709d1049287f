// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* What one user's files on one card have in common: turns, memory, and a count of hangs. */
#include <linux/slab.h>

#include "qnpu_job.h"

/*
 * The users of all cards, since a user's memory limit spans them. The lock is taken after all
 * others, and nothing is allocated under it.
 */
static LIST_HEAD(qnpu_users);
static DEFINE_MUTEX(qnpu_users_lock);

static struct qnpu_user *qnpu_find(struct qnpu_device *qdev, kuid_t uid)
{
	struct qnpu_user *user;

	list_for_each_entry(user, &qnpu_users, link)
		if (user->qdev == qdev && uid_eq(user->uid, uid))
			return user;
	return NULL;
}

/* Counts a new context, and its open file, for a user. */
struct qnpu_user *qnpu_user_open(struct qnpu_device *qdev, kuid_t uid)
{
	struct qnpu_user *fresh __free(kfree) = kzalloc(sizeof(*fresh), GFP_KERNEL);
	struct qnpu_user *user;

	if (!fresh)
		return NULL;
	guard(mutex)(&qnpu_users_lock);
	user = qnpu_find(qdev, uid);
	if (!user) {
		user = no_free_ptr(fresh);
		user->qdev = qdev;
		user->uid = uid;
		list_add(&user->link, &qnpu_users);
	}
	user->contexts++;
	user->files++;
	return user;
}

void qnpu_user_close(struct qnpu_user *user)
{
	guard(mutex)(&qnpu_users_lock);
	user->files--;
}

/* Hangs are remembered after the last file is closed, or a ban would be no bar. */
static void qnpu_forget_if_unused(struct qnpu_user *user)
{
	if (!user->contexts && !user->hangs) {
		list_del(&user->link);
		kfree(user);
	}
}

/* For a context that is being freed. */
void qnpu_user_put(struct qnpu_user *user)
{
	guard(mutex)(&qnpu_users_lock);
	user->contexts--;
	qnpu_forget_if_unused(user);
}

u32 qnpu_user_id(const struct qnpu_user *user)
{
	return from_kuid_munged(&init_user_ns, user->uid);
}

static u64 qnpu_memory_of(kuid_t uid, enum qnpu_place place)
{
	struct qnpu_user *user;
	u64 total = 0;

	list_for_each_entry(user, &qnpu_users, link)
		if (uid_eq(user->uid, uid))
			total += user->memory[place];
	return total;
}

/* Charges a buffer to a context and its user, unless either would be over its limit. */
bool qnpu_user_charge(struct qnpu_context *context, enum qnpu_place place, size_t size)
{
	u64 limit = (u64)qnpu_param(user_memory_mb) << 20;

	guard(mutex)(&qnpu_users_lock);
	if (context->memory[place] + size > context->max_memory[place] ||
	    (limit && qnpu_memory_of(context->user->uid, place) + size > limit))
		return false;
	context->memory[place] += size;
	context->user->memory[place] += size;
	return true;
}

void qnpu_user_uncharge(struct qnpu_context *context, enum qnpu_place place, size_t size)
{
	guard(mutex)(&qnpu_users_lock);
	context->memory[place] -= size;
	context->user->memory[place] -= size;
}

bool qnpu_user_is_banned(const struct qnpu_user *user)
{
	unsigned int limit = qnpu_param(hang_limit);

	return limit && READ_ONCE(user->hangs) >= limit;
}

/* Hangs count only while there is a limit, so that setting one bans nobody for the past. */
void qnpu_user_count_hang(struct qnpu_user *user)
{
	if (!qnpu_param(hang_limit) || !uid_valid(user->uid))
		return;
	scoped_guard(mutex, &qnpu_users_lock)
		WRITE_ONCE(user->hangs, user->hangs + 1);
	if (qnpu_user_is_banned(user))
		pci_warn(user->qdev->pdev, "user %u is banned until the card is reset by hand\n",
			 qnpu_user_id(user));
}

void qnpu_user_forgive_all(struct qnpu_device *qdev)
{
	struct qnpu_user *user, *next;

	guard(mutex)(&qnpu_users_lock);
	list_for_each_entry_safe(user, next, &qnpu_users, link) {
		if (user->qdev == qdev) {
			WRITE_ONCE(user->hangs, 0);
			qnpu_forget_if_unused(user);
		}
	}
}

u64 qnpu_usage(struct qnpu_device *qdev, enum qnpu_usage what)
{
	struct qnpu_user *user;
	u64 total = 0;

	guard(mutex)(&qnpu_users_lock);
	list_for_each_entry(user, &qnpu_users, link) {
		const u64 values[] = {
			[QNPU_USAGE_MEMORY] = user->memory[QNPU_IN_HOST],
			[QNPU_USAGE_CARD_MEMORY] = user->memory[QNPU_ON_CARD],
			[QNPU_USAGE_CONTEXTS] = user->files,
			[QNPU_USAGE_USERS] = !!user->files,
		};

		if (user->qdev == qdev)
			total += values[what];
	}
	return total;
}
