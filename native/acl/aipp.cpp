#include "aipp.h"

#include "runtime.h"

namespace acl {
namespace {

constexpr char kDigits[] = "0123456789abcdef";

void fill(const Caller& acl, aclmdlAIPP* target, const AippSettings& s, uint64_t batch) {
  ACL_CHECK(acl, aclmdlSetAIPPInputFormat, target, s.format);
  ACL_CHECK(acl, aclmdlSetAIPPSrcImageSize, target, s.source_width, s.source_height);
  ACL_CHECK(acl, aclmdlSetAIPPRbuvSwapSwitch, target, s.swaps_red_and_blue);
  ACL_CHECK(acl, aclmdlSetAIPPAxSwapSwitch, target, s.starts_with_alpha);
  const int32_t *m = s.matrix, *out = s.output_bias, *in = s.input_bias;
  ACL_CHECK(acl, aclmdlSetAIPPCscParams, target, s.converts, m[0], m[1], m[2], m[3], m[4], m[5],
            m[6], m[7], m[8], out[0], out[1], out[2], in[0], in[1], in[2]);
  for (uint64_t row = 0; row < batch; ++row) {
    ACL_CHECK(acl, aclmdlSetAIPPCropParams, target, s.crops, s.crop_left, s.crop_top, s.crop_width,
              s.crop_height, row);
    ACL_CHECK(acl, aclmdlSetAIPPPaddingParams, target, s.pads, s.pad_top, s.pad_bottom, s.pad_left,
              s.pad_right, row);
    ACL_CHECK(acl, aclmdlSetAIPPDtcPixelMean, target, s.mean[0], s.mean[1], s.mean[2], s.mean[3],
              row);
    ACL_CHECK(acl, aclmdlSetAIPPDtcPixelMin, target, s.min[0], s.min[1], s.min[2], s.min[3], row);
    ACL_CHECK(acl, aclmdlSetAIPPPixelVarReci, target, s.var_reci[0], s.var_reci[1], s.var_reci[2],
              s.var_reci[3], row);
  }
}

}  // namespace

std::string to_hex(const AippSettings& settings) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(&settings);
  std::string text;
  for (size_t i = 0; i < sizeof settings; ++i) {
    text += {kDigits[bytes[i] / 16], kDigits[bytes[i] % 16]};
  }
  return text;
}

AippSettings aipp_from_hex(const std::string& text) {
  AippSettings settings{};
  auto* bytes = reinterpret_cast<unsigned char*>(&settings);
  if (text.size() == 2 * sizeof settings && text.find_first_not_of(kDigits) == text.npos) {
    for (size_t i = 0; i < sizeof settings; ++i)
      bytes[i] = std::stoi(text.substr(2 * i, 2), {}, 16);
  }
  if (settings.format < kYuv420sp || settings.format > kYuv400) {
    throw std::runtime_error("the option aipp holds no AIPP settings");
  }
  return settings;
}

dnm_shape source_shape(const AippSettings& settings, int64_t batch) {
  const int64_t height = settings.source_height, width = settings.source_width;
  const int64_t bytes = settings.image_bytes();
  if (settings.format == kYuv420sp) return {2, {batch, bytes}};
  return {4, {batch, height, width, bytes / (height * width)}};
}

void DynamicAipp::send(const Caller& acl, uint32_t model, aclmdlDataset* inputs) const {
  aclmdlAIPP* parameters = ACL_OBJECT(acl, aclmdlCreateAIPP, batch);
  Teardown outcome;
  outcome.attempt([&] {
    fill(acl, parameters, settings, batch);
    ACL_CHECK(acl, aclmdlSetInputAIPP, model, inputs, parameter_input, parameters);
  });
  outcome.attempt([&] { ACL_CHECK(acl, aclmdlDestroyAIPP, parameters); });
  outcome.finish();
}

}  // namespace acl
