// The numbers in the contract's GELU. docs/contract.md gives the sequence that uses them.
//
// `ratio` interpolates (t + 4) exp(t^2 / 2) Phi(-t) in v = (t - 4) / (t + 4), for t up to `limit`,
// and `power` interpolates 2^f for |f| up to 1/2, both at Chebyshev nodes. The highest power comes
// first. Changing a digit changes result bits.
#pragma once

namespace widen {

template <typename Float>
struct Gelu;

template <>
struct Gelu<float> {
  static constexpr float limit = 13;
  static constexpr float exponent_scale = -0x1.715476p-1F;  // -log2(e) / 2
  static constexpr float ratio[] = {
      -0x1.dd60aep-14F, 0x1.c61328p-13F, 0x1.9e538p-10F, -0x1.ced84ap-9F, -0x1.edc0eap-8F,
      0x1.eeda5cp-5F,   -0x1.7dff3ep-3F, 0x1.8c6d92p-2F, -0x1.373e3ap-1F, 0x1.82b4bcp-1F};
  static constexpr float power[] = {0x1.444p-13F,  0x1.5f48cp-10F, 0x1.3b2a1cp-7F, 0x1.c6aeccp-5F,
                                    0x1.ebfbep-3F, 0x1.62e43p-1F,  0x1p+0F};
};

template <>
struct Gelu<double> {
  static constexpr double limit = 37;
  static constexpr double exponent_scale = -0x1.71547652b82fep-1;
  static constexpr double ratio[] = {
      -0x1.ea3a977332847p-31, 0x1.1d0539a431689p-32,  0x1.db08955e3c71fp-27, 0x1.e110313c126e1p-27,
      -0x1.488c330180102p-24, -0x1.49a6d0c17e4a4p-23, 0x1.1b803910bc005p-22, 0x1.119ae7b7470bep-20,
      -0x1.4fcb31b8d8f64p-21, -0x1.8d31bbfca32f4p-18, 0x1.7ff4f5f5abfccp-21, 0x1.26cf6b3d56d74p-15,
      -0x1.00138db82facbp-19, -0x1.e4a41496698d1p-13, 0x1.17a4a7fc0e6bbp-13, 0x1.ab825f7a80476p-10,
      -0x1.c81719ccc9633p-9,  -0x1.ee27610340071p-8,  0x1.eec4cc3e470dep-5,  -0x1.7dff2bff688b7p-3,
      0x1.8c6dbf2cfc2ecp-2,   -0x1.373e3a893c287p-1,  0x1.82b4bb8c94dcep-1};
  static constexpr double power[] = {
      0x1.e9ec1fcb69a7fp-32, 0x1.e6228acd1c6e5p-28, 0x1.b524ebd13a55fp-24, 0x1.62bfc2c86d7p-20,
      0x1.ffcbfc6da6ed1p-17, 0x1.430913112c61bp-13, 0x1.5d87fe78a3f9cp-10, 0x1.3b2ab6fb9f1a5p-7,
      0x1.c6b08d704a0c6p-5,  0x1.ebfbdff82c5aep-3,  0x1.62e42fefa39efp-1,  0x1p+0};
};

}  // namespace widen
