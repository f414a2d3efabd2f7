// Our own declarations of the part of AscendCL that dnmetis uses, so that building needs no CANN.
// The backend takes only their types, and resolves the functions at run time.
#pragma once

#include <cstddef>
#include <cstdint>

using aclError = int;
using aclrtContext = void*;
using aclrtStream = void*;
using aclrtEvent = void*;
struct aclDataBuffer;
struct aclmdlAIPP;
struct aclmdlDataset;
struct aclmdlDesc;
struct aclTensorDesc;

struct aclmdlIODims {
  char name[128];
  size_t dimCount;
  int64_t dims[128];
};
struct aclmdlBatch {
  size_t batchCount;
  uint64_t batch[128];
};
struct aclmdlHW {
  size_t hwCount;
  uint64_t hw[128][2];
};
struct alignas(8) aclAippInfo {
  int32_t inputFormat;
  char unread[299212];
};
static_assert(sizeof(aclmdlIODims) == 1160 && sizeof(aclmdlBatch) == 1032 &&
              sizeof(aclmdlHW) == 2056 && sizeof(aclAippInfo) == 299216);

namespace acl {

constexpr int kHostToDevice = 1, kDeviceToHost = 2, kDeviceToDevice = 3;
constexpr int kRunsOnDevice = 0, kRunsOnHost = 1;
constexpr int kDdr = 0, kHbm = 1;
constexpr int kFormatNd = 2;
constexpr int kNoAipp = 0, kStaticAipp = 1, kDynamicAipp = 2, kAippParameters = 3;
constexpr int kYuv420sp = 1, kXrgb8888 = 2, kRgb888 = 3, kYuv400 = 4;
constexpr int kSaturation = 0, kInfNan = 1;
constexpr uint32_t kSyncEvent = 0x1;
constexpr size_t kAllInputs = static_cast<size_t>(-1);
constexpr char kGearInput[] = "ascend_mbatch_shape_data";

constexpr aclError kRepeatInitialize = 100002, kRepeatFinalize = 100037, kNoAippInfo = 145015,
                   kApiNotSupported = 200001, kFeatureNotSupported = 207000;

// The start of an aclAippInfo. dnmetis_orch/tensors/aipp.py has the same layout.
struct AippSettings {
  int32_t format, source_width, source_height;
  int8_t crops;
  int32_t crop_left, crop_top, crop_width, crop_height;
  int8_t resizes;
  int32_t resized_width, resized_height;
  int8_t pads;
  int32_t pad_left, pad_right, pad_top, pad_bottom;
  int8_t converts, swaps_red_and_blue, starts_with_alpha, single_line;
  int32_t matrix[9], output_bias[3], input_bias[3], mean[4];
  float min[4], var_reci[4];

  size_t image_bytes() const {
    constexpr size_t kHalfBytesPerPixel[] = {0, 3, 8, 6, 2};  // by format
    return size_t(source_width) * source_height * kHalfBytesPerPixel[format] / 2;
  }
  int64_t result_height() const {
    return (crops ? crop_height : source_height) + (pads ? pad_top + pad_bottom : 0);
  }
  int64_t result_width() const {
    return (crops ? crop_width : source_width) + (pads ? pad_left + pad_right : 0);
  }
};
constexpr size_t kAippSettingsBytes = sizeof(AippSettings);
static_assert(kAippSettingsBytes == 176);

struct DataType {
  int code;
  const char* name;
  size_t size;
};

// ACL packs its sub-byte types, which numpy cannot hold that way, so they are not listed.
constexpr DataType kDataTypes[] = {
    {0, "float32", 4},      {1, "float16", 2},        {2, "int8", 1},
    {3, "int32", 4},        {4, "uint8", 1},          {6, "int16", 2},
    {7, "uint16", 2},       {8, "uint32", 4},         {9, "int64", 8},
    {10, "uint64", 8},      {11, "float64", 8},       {12, "bool", 1},
    {16, "complex64", 8},   {17, "complex128", 16},   {27, "bfloat16", 2},
    {35, "float8_e5m2", 1}, {36, "float8_e4m3fn", 1}, {37, "float8_e8m0fnu", 1},
};

}  // namespace acl

// X(return type, name, parameters). Enums are passed as the 4-byte ints that they are.
// clang-format off
#define ACL_REQUIRED_CALLS(X) \
  X(aclError, aclInit, (const char*)) \
  X(aclError, aclFinalize, ()) \
  X(aclError, aclrtSetDevice, (int32_t)) \
  X(aclError, aclrtResetDevice, (int32_t)) \
  X(aclError, aclrtGetRunMode, (int*)) \
  X(aclError, aclrtCreateContext, (aclrtContext*, int32_t)) \
  X(aclError, aclrtDestroyContext, (aclrtContext)) \
  X(aclError, aclrtSetCurrentContext, (aclrtContext)) \
  X(aclError, aclrtGetCurrentContext, (aclrtContext*)) \
  X(aclError, aclrtCreateStream, (aclrtStream*)) \
  X(aclError, aclrtDestroyStream, (aclrtStream)) \
  X(aclError, aclrtSynchronizeStream, (aclrtStream)) \
  X(aclError, aclrtStreamWaitEvent, (aclrtStream, aclrtEvent)) \
  X(aclError, aclrtCreateEvent, (aclrtEvent*)) \
  X(aclError, aclrtDestroyEvent, (aclrtEvent)) \
  X(aclError, aclrtRecordEvent, (aclrtEvent, aclrtStream)) \
  X(aclError, aclrtSynchronizeEvent, (aclrtEvent)) \
  X(aclError, aclrtMalloc, (void**, size_t, int)) \
  X(aclError, aclrtFree, (void*)) \
  X(aclError, aclrtMallocHost, (void**, size_t)) \
  X(aclError, aclrtFreeHost, (void*)) \
  X(aclError, aclrtMemcpy, (void*, size_t, const void*, size_t, int)) \
  X(aclError, aclrtMemcpyAsync, (void*, size_t, const void*, size_t, int, aclrtStream)) \
  X(aclError, aclrtMemset, (void*, size_t, int32_t, size_t)) \
  X(aclError, aclrtGetMemInfo, (int, size_t*, size_t*)) \
  X(aclError, aclmdlLoadFromFile, (const char*, uint32_t*)) \
  X(aclError, aclmdlUnload, (uint32_t)) \
  X(aclmdlDesc*, aclmdlCreateDesc, ()) \
  X(aclError, aclmdlDestroyDesc, (aclmdlDesc*)) \
  X(aclError, aclmdlGetDesc, (aclmdlDesc*, uint32_t)) \
  X(size_t, aclmdlGetNumInputs, (aclmdlDesc*)) \
  X(size_t, aclmdlGetNumOutputs, (aclmdlDesc*)) \
  X(size_t, aclmdlGetInputSizeByIndex, (aclmdlDesc*, size_t)) \
  X(size_t, aclmdlGetOutputSizeByIndex, (aclmdlDesc*, size_t)) \
  X(const char*, aclmdlGetInputNameByIndex, (const aclmdlDesc*, size_t)) \
  X(const char*, aclmdlGetOutputNameByIndex, (const aclmdlDesc*, size_t)) \
  X(aclError, aclmdlGetInputDims, (const aclmdlDesc*, size_t, aclmdlIODims*)) \
  X(aclError, aclmdlGetInputDimsV2, (const aclmdlDesc*, size_t, aclmdlIODims*)) \
  X(aclError, aclmdlGetOutputDims, (const aclmdlDesc*, size_t, aclmdlIODims*)) \
  X(aclError, aclmdlGetCurOutputDims, (const aclmdlDesc*, size_t, aclmdlIODims*)) \
  X(int, aclmdlGetInputDataType, (const aclmdlDesc*, size_t)) \
  X(int, aclmdlGetOutputDataType, (const aclmdlDesc*, size_t)) \
  X(aclDataBuffer*, aclCreateDataBuffer, (void*, size_t)) \
  X(aclError, aclDestroyDataBuffer, (const aclDataBuffer*)) \
  X(aclError, aclUpdateDataBuffer, (aclDataBuffer*, void*, size_t)) \
  X(aclmdlDataset*, aclmdlCreateDataset, ()) \
  X(aclError, aclmdlDestroyDataset, (const aclmdlDataset*)) \
  X(aclError, aclmdlAddDatasetBuffer, (aclmdlDataset*, aclDataBuffer*)) \
  X(aclError, aclmdlExecute, (uint32_t, const aclmdlDataset*, aclmdlDataset*)) \
  X(aclError, aclmdlExecuteAsync, (uint32_t, const aclmdlDataset*, aclmdlDataset*, aclrtStream)) \
  X(aclError, aclmdlGetDynamicBatch, (const aclmdlDesc*, aclmdlBatch*)) \
  X(aclError, aclmdlGetDynamicHW, (const aclmdlDesc*, size_t, aclmdlHW*)) \
  X(aclError, aclmdlGetInputDynamicGearCount, (const aclmdlDesc*, size_t, size_t*)) \
  X(aclError, aclmdlGetInputDynamicDims, (const aclmdlDesc*, size_t, aclmdlIODims*, size_t)) \
  X(aclError, aclmdlSetDynamicBatchSize, (uint32_t, aclmdlDataset*, size_t, uint64_t)) \
  X(aclError, aclmdlSetDynamicHWSize, (uint32_t, aclmdlDataset*, size_t, uint64_t, uint64_t)) \
  X(aclError, aclmdlSetInputDynamicDims, (uint32_t, aclmdlDataset*, size_t, const aclmdlIODims*)) \
  X(aclTensorDesc*, aclCreateTensorDesc, (int, int, const int64_t*, int)) \
  X(void, aclDestroyTensorDesc, (const aclTensorDesc*)) \
  X(size_t, aclGetTensorDescNumDims, (const aclTensorDesc*)) \
  X(aclError, aclGetTensorDescDimV2, (const aclTensorDesc*, size_t, int64_t*)) \
  X(aclError, aclmdlGetAippType, (uint32_t, size_t, int*, size_t*)) \
  X(aclError, aclmdlGetFirstAippInfo, (uint32_t, size_t, aclAippInfo*))

// Older releases lack these, or few models need them.
#define ACL_OPTIONAL_CALLS(X) \
  X(aclmdlAIPP*, aclmdlCreateAIPP, (uint64_t)) \
  X(aclError, aclmdlDestroyAIPP, (const aclmdlAIPP*)) \
  X(aclError, aclmdlSetAIPPInputFormat, (aclmdlAIPP*, int)) \
  X(aclError, aclmdlSetAIPPSrcImageSize, (aclmdlAIPP*, int32_t, int32_t)) \
  X(aclError, aclmdlSetAIPPRbuvSwapSwitch, (aclmdlAIPP*, int8_t)) \
  X(aclError, aclmdlSetAIPPAxSwapSwitch, (aclmdlAIPP*, int8_t)) \
  X(aclError, aclmdlSetAIPPCscParams, (aclmdlAIPP*, int8_t, int16_t, int16_t, int16_t, int16_t, \
    int16_t, int16_t, int16_t, int16_t, int16_t, uint8_t, uint8_t, uint8_t, uint8_t, uint8_t, uint8_t)) \
  X(aclError, aclmdlSetAIPPCropParams, (aclmdlAIPP*, int8_t, int32_t, int32_t, int32_t, int32_t, uint64_t)) \
  X(aclError, aclmdlSetAIPPPaddingParams, (aclmdlAIPP*, int8_t, int32_t, int32_t, int32_t, int32_t, uint64_t)) \
  X(aclError, aclmdlSetAIPPDtcPixelMean, (aclmdlAIPP*, int16_t, int16_t, int16_t, int16_t, uint64_t)) \
  X(aclError, aclmdlSetAIPPDtcPixelMin, (aclmdlAIPP*, float, float, float, float, uint64_t)) \
  X(aclError, aclmdlSetAIPPPixelVarReci, (aclmdlAIPP*, float, float, float, float, uint64_t)) \
  X(aclError, aclmdlSetInputAIPP, (uint32_t, aclmdlDataset*, size_t, const aclmdlAIPP*)) \
  X(const char*, aclGetRecentErrMsg, ()) \
  X(aclError, aclrtSetDeviceSatMode, (int)) \
  X(aclError, aclrtCreateEventExWithFlag, (aclrtEvent*, uint32_t)) \
  X(aclError, aclmdlSetDatasetTensorDesc, (aclmdlDataset*, aclTensorDesc*, size_t)) \
  X(aclTensorDesc*, aclmdlGetDatasetTensorDesc, (const aclmdlDataset*, size_t))

// Only Python calls these, through ctypes.
#define ACL_PROBE_CALLS(X) \
  X(aclError, aclrtGetDeviceCount, (uint32_t*)) \
  X(aclError, aclrtGetPhyDevIdByUserDevId, (int32_t, int32_t*)) \
  X(aclError, aclrtEventElapsedTime, (float*, aclrtEvent, aclrtEvent)) \
  X(const char*, aclrtGetSocName, ())

#define ACL_DECLARE(result, name, parameters) \
  extern "C" __attribute__((visibility("default"))) result name parameters;
ACL_REQUIRED_CALLS(ACL_DECLARE)
ACL_OPTIONAL_CALLS(ACL_DECLARE)
ACL_PROBE_CALLS(ACL_DECLARE)
#undef ACL_DECLARE
// clang-format on
