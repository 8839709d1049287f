// SPDX-License-Identifier: MIT
/* What ONNX Runtime loads: the factory, and the provider that it makes for each session. */
#include <stdlib.h>
#include <string.h>

#include "device/context.h"
#include "ort/ort.h"

#define NAME "QrtExecutionProvider"
/* The runtime puts this before the key of each option. */
#define OPTION "ep.qrtexecutionprovider."

const OrtApi *qrt_ort;
bool qrt_ort_names_groups_apart;

enum qrt_status qrt_from_ort(OrtStatus *status)
{
	if (!status)
		return QRT_OK;
	qrt_error_set("%s", qrt_ort->GetErrorMessage(status));
	qrt_ort->ReleaseStatus(status);
	return QRT_ERR_UNSUPPORTED;
}

OrtStatus *qrt_to_ort(enum qrt_status status)
{
	bool callers = status == QRT_ERR_ARGUMENT || status == QRT_ERR_SHAPE;

	if (!status)
		return NULL;
	/* Not ORT_EP_FAIL, on which the runtime's Python package quietly runs again on the CPU. */
	qrt_error_set("qrt: %s", qrt_error_message());
	return qrt_ort->CreateStatus(callers ? ORT_INVALID_ARGUMENT : ORT_FAIL,
				     qrt_error_message());
}

void qrt_ort_log(const struct qrt_provider *provider, OrtLoggingLevel level)
{
	qrt_from_ort(qrt_ort->Logger_LogMessage(provider->logger, level, qrt_error_message(), "qrt",
						0, NAME));
}

/* The provider */

static const char *provider_name(const OrtEp *ep)
{
	(void)ep;
	return NAME;
}

static OrtStatus *get_capability(OrtEp *ep, const OrtGraph *graph, OrtEpGraphSupportInfo *support)
{
	return qrt_to_ort(qrt_ort_claim((struct qrt_provider *)ep, graph, support));
}

static void release_infos(OrtEp *ep, OrtNodeComputeInfo **infos, size_t count)
{
	(void)ep;
	for (size_t i = 0; i < count; i++) {
		qrt_ort_release(infos[i]);
		infos[i] = NULL;
	}
}

static OrtStatus *compile(OrtEp *ep, const OrtGraph **graphs, const OrtNode **fused, size_t count,
			  OrtNodeComputeInfo **infos, OrtNode **context_nodes)
{
	(void)context_nodes;
	for (size_t i = 0; i < count; i++) {
		enum qrt_status status =
			qrt_ort_compile((struct qrt_provider *)ep, graphs[i], fused[i], &infos[i]);

		if (status) {
			release_infos(ep, infos, i);
			return qrt_to_ort(status);
		}
	}
	return NULL;
}

/* Leaves @text empty if the session has no such option. */
static enum qrt_status read_option(const OrtSessionOptions *options, const char *key, char *text,
				   size_t size)
{
	int given = 0;
	enum qrt_status status = ORT(HasSessionConfigEntry, options, key, &given);

	*text = '\0';
	if (!status && given && ORT(GetSessionConfigEntry, options, key, text, &size))
		return qrt_fail(QRT_ERR_ARGUMENT, "the option %s is too long", key);
	return status;
}

static enum qrt_status open_provider(struct qrt_provider *provider,
				     const OrtSessionOptions *options)
{
	char device[64], threads[16], *end;
	enum qrt_status status =
		read_option(options, OPTION "device", device, sizeof(device)) ?:
			read_option(options, OPTION "threads", threads, sizeof(threads));
	long count;

	if (status)
		return status;
	count = strtol(threads, &end, 10);
	if (*threads && (*end || count < 1 || count > QRT_MAX_THREADS))
		return qrt_fail(QRT_ERR_ARGUMENT, "threads is '%s'; it must be from 1 to %d",
				threads, QRT_MAX_THREADS);
	provider->threads = count;
	return qrt_context_open(*device ? device : NULL, NULL, &provider->context) ?:
		       qrt_context_require(provider->context, QRT_CAP_BF16, "bfloat16 products");
}

/* The factory */

static void release_provider(OrtEpFactory *factory, OrtEp *ep)
{
	(void)factory;
	if (ep)
		qrt_context_close(((struct qrt_provider *)ep)->context);
	free(ep);
}

static OrtStatus *create_provider(OrtEpFactory *factory, const OrtHardwareDevice *const *devices,
				  const OrtKeyValuePairs *const *metadata, size_t count,
				  const OrtSessionOptions *options, const OrtLogger *logger,
				  OrtEp **ep)
{
	struct qrt_provider *provider = calloc(1, sizeof(*provider));
	enum qrt_status status;

	(void)devices;
	(void)metadata;
	(void)count;
	if (!provider)
		return qrt_to_ort(qrt_fail_memory(sizeof(*provider)));
	provider->ep = (OrtEp){
		.ort_version_supported = QRT_ORT_API_VERSION,
		.GetName = provider_name,
		.GetCapability = get_capability,
		.Compile = compile,
		.ReleaseNodeComputeInfos = release_infos,
	};
	provider->logger = logger;
	status = open_provider(provider, options);
	if (status)
		release_provider(factory, &provider->ep);
	else
		*ep = &provider->ep;
	return qrt_to_ort(status);
}

/* The runtime cannot see a card, and our tensors are in the host's memory, so we join the CPU. */
static OrtStatus *get_devices(OrtEpFactory *factory, const OrtHardwareDevice *const *devices,
			      size_t count, OrtEpDevice **ours, size_t room, size_t *found)
{
	OrtStatus *status = NULL;

	*found = 0;
	for (size_t i = 0; i < count && room && !*found && !status; i++) {
		if (qrt_ort->HardwareDevice_Type(devices[i]) != OrtHardwareDeviceType_CPU)
			continue;
		status = qrt_ort->GetEpApi()->CreateEpDevice(factory, devices[i], NULL, NULL, ours);
		*found = !status;
	}
	return status;
}

#define DEFINE_ANSWER(type, name, answer)             \
	static type name(const OrtEpFactory *factory) \
	{                                             \
		(void)factory;                        \
		return answer;                        \
	}

DEFINE_ANSWER(const char *, get_name, NAME)
DEFINE_ANSWER(const char *, get_vendor, "qrt")
DEFINE_ANSWER(uint32_t, get_vendor_id, 0)
DEFINE_ANSWER(const char *, get_version, QRT_VERSION)
DEFINE_ANSWER(bool, is_stream_aware, false)

static OrtStatus *no_transfer(OrtEpFactory *factory, OrtDataTransferImpl **transfer)
{
	(void)factory;
	*transfer = NULL;
	return NULL;
}

static OrtStatus *no_allocator(OrtEpFactory *factory, const OrtMemoryInfo *memory,
			       const OrtKeyValuePairs *options, OrtAllocator **allocator)
{
	(void)factory;
	(void)memory;
	(void)options;
	*allocator = NULL;
	return NULL;
}

static OrtEpFactory the_factory = {
	.ort_version_supported = QRT_ORT_API_VERSION,
	.GetName = get_name,
	.GetVendor = get_vendor,
	.GetVendorId = get_vendor_id,
	.GetVersion = get_version,
	.GetSupportedDevices = get_devices,
	.CreateEp = create_provider,
	.ReleaseEp = release_provider,
	.CreateAllocator = no_allocator,
	.CreateDataTransfer = no_transfer,
	.IsStreamAware = is_stream_aware,
};

QRT_API OrtStatus *CreateEpFactories(const char *name, const OrtApiBase *base,
				     const OrtLogger *logger, OrtEpFactory **factories, size_t room,
				     size_t *count);
QRT_API OrtStatus *ReleaseEpFactory(OrtEpFactory *factory);

OrtStatus *CreateEpFactories(const char *name, const OrtApiBase *base, const OrtLogger *logger,
			     OrtEpFactory **factories, size_t room, size_t *count)
{
	const OrtApi *api = base->GetApi(QRT_ORT_API_VERSION);

	(void)name;
	(void)logger;
	if (!api)
		return base->GetApi(1)->CreateStatus(ORT_FAIL,
						     "qrt needs ONNX Runtime 1.23 or later");
	qrt_ort = api;
	qrt_ort_names_groups_apart = strncmp(base->GetVersionString(), "1.23.", 5) != 0;
	*count = MIN(room, 1);
	if (room)
		factories[0] = &the_factory;
	return NULL;
}

OrtStatus *ReleaseEpFactory(OrtEpFactory *factory)
{
	(void)factory;
	return NULL;
}
