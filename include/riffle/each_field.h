/* Private to riffle.h: applies RIFFLE_FIELD_ to each field, up to 64, that is listed after a
 * type. */
#ifndef RIFFLE_EACH_FIELD_H
#define RIFFLE_EACH_FIELD_H

#define RIFFLE_PASTE_(a, b, c) RIFFLE_PASTE_NOW_(a, b, c)
#define RIFFLE_PASTE_NOW_(a, b, c) a##b##c
#define RIFFLE_FIRST_(...) RIFFLE_FIRST_OF_(__VA_ARGS__, ~)
#define RIFFLE_FIRST_OF_(first, ...) first

/* Each takes (T, fields...). */
#define RIFFLE_EACH_(...) RIFFLE_PASTE_(RIFFLE_EACH_, RIFFLE_COUNT_(__VA_ARGS__), _)(__VA_ARGS__)
#define RIFFLE_COUNT_(...)                                                                         \
    RIFFLE_PICK_(__VA_ARGS__, 64, 63, 62, 61, 60, 59, 58, 57, 56, 55, 54, 53, 52, 51, 50, 49, 48,  \
                 47, 46, 45, 44, 43, 42, 41, 40, 39, 38, 37, 36, 35, 34, 33, 32, 31, 30, 29, 28,   \
                 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7,  \
                 6, 5, 4, 3, 2, 1, 0, ~)
#define RIFFLE_PICK_(T, f1, f2, f3, f4, f5, f6, f7, f8, f9, f10, f11, f12, f13, f14, f15, f16,     \
                     f17, f18, f19, f20, f21, f22, f23, f24, f25, f26, f27, f28, f29, f30, f31,    \
                     f32, f33, f34, f35, f36, f37, f38, f39, f40, f41, f42, f43, f44, f45, f46,    \
                     f47, f48, f49, f50, f51, f52, f53, f54, f55, f56, f57, f58, f59, f60, f61,    \
                     f62, f63, f64, n, ...)                                                        \
    n

#define RIFFLE_EACH_0_(T)
#define RIFFLE_EACH_1_(T, f) RIFFLE_FIELD_(T, f)
#define RIFFLE_EACH_2_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_1_(T, __VA_ARGS__)
#define RIFFLE_EACH_3_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_2_(T, __VA_ARGS__)
#define RIFFLE_EACH_4_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_3_(T, __VA_ARGS__)
#define RIFFLE_EACH_5_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_4_(T, __VA_ARGS__)
#define RIFFLE_EACH_6_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_5_(T, __VA_ARGS__)
#define RIFFLE_EACH_7_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_6_(T, __VA_ARGS__)
#define RIFFLE_EACH_8_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_7_(T, __VA_ARGS__)
#define RIFFLE_EACH_9_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_8_(T, __VA_ARGS__)
#define RIFFLE_EACH_10_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_9_(T, __VA_ARGS__)
#define RIFFLE_EACH_11_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_10_(T, __VA_ARGS__)
#define RIFFLE_EACH_12_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_11_(T, __VA_ARGS__)
#define RIFFLE_EACH_13_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_12_(T, __VA_ARGS__)
#define RIFFLE_EACH_14_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_13_(T, __VA_ARGS__)
#define RIFFLE_EACH_15_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_14_(T, __VA_ARGS__)
#define RIFFLE_EACH_16_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_15_(T, __VA_ARGS__)
#define RIFFLE_EACH_17_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_16_(T, __VA_ARGS__)
#define RIFFLE_EACH_18_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_17_(T, __VA_ARGS__)
#define RIFFLE_EACH_19_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_18_(T, __VA_ARGS__)
#define RIFFLE_EACH_20_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_19_(T, __VA_ARGS__)
#define RIFFLE_EACH_21_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_20_(T, __VA_ARGS__)
#define RIFFLE_EACH_22_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_21_(T, __VA_ARGS__)
#define RIFFLE_EACH_23_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_22_(T, __VA_ARGS__)
#define RIFFLE_EACH_24_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_23_(T, __VA_ARGS__)
#define RIFFLE_EACH_25_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_24_(T, __VA_ARGS__)
#define RIFFLE_EACH_26_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_25_(T, __VA_ARGS__)
#define RIFFLE_EACH_27_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_26_(T, __VA_ARGS__)
#define RIFFLE_EACH_28_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_27_(T, __VA_ARGS__)
#define RIFFLE_EACH_29_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_28_(T, __VA_ARGS__)
#define RIFFLE_EACH_30_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_29_(T, __VA_ARGS__)
#define RIFFLE_EACH_31_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_30_(T, __VA_ARGS__)
#define RIFFLE_EACH_32_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_31_(T, __VA_ARGS__)
#define RIFFLE_EACH_33_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_32_(T, __VA_ARGS__)
#define RIFFLE_EACH_34_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_33_(T, __VA_ARGS__)
#define RIFFLE_EACH_35_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_34_(T, __VA_ARGS__)
#define RIFFLE_EACH_36_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_35_(T, __VA_ARGS__)
#define RIFFLE_EACH_37_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_36_(T, __VA_ARGS__)
#define RIFFLE_EACH_38_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_37_(T, __VA_ARGS__)
#define RIFFLE_EACH_39_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_38_(T, __VA_ARGS__)
#define RIFFLE_EACH_40_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_39_(T, __VA_ARGS__)
#define RIFFLE_EACH_41_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_40_(T, __VA_ARGS__)
#define RIFFLE_EACH_42_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_41_(T, __VA_ARGS__)
#define RIFFLE_EACH_43_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_42_(T, __VA_ARGS__)
#define RIFFLE_EACH_44_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_43_(T, __VA_ARGS__)
#define RIFFLE_EACH_45_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_44_(T, __VA_ARGS__)
#define RIFFLE_EACH_46_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_45_(T, __VA_ARGS__)
#define RIFFLE_EACH_47_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_46_(T, __VA_ARGS__)
#define RIFFLE_EACH_48_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_47_(T, __VA_ARGS__)
#define RIFFLE_EACH_49_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_48_(T, __VA_ARGS__)
#define RIFFLE_EACH_50_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_49_(T, __VA_ARGS__)
#define RIFFLE_EACH_51_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_50_(T, __VA_ARGS__)
#define RIFFLE_EACH_52_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_51_(T, __VA_ARGS__)
#define RIFFLE_EACH_53_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_52_(T, __VA_ARGS__)
#define RIFFLE_EACH_54_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_53_(T, __VA_ARGS__)
#define RIFFLE_EACH_55_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_54_(T, __VA_ARGS__)
#define RIFFLE_EACH_56_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_55_(T, __VA_ARGS__)
#define RIFFLE_EACH_57_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_56_(T, __VA_ARGS__)
#define RIFFLE_EACH_58_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_57_(T, __VA_ARGS__)
#define RIFFLE_EACH_59_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_58_(T, __VA_ARGS__)
#define RIFFLE_EACH_60_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_59_(T, __VA_ARGS__)
#define RIFFLE_EACH_61_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_60_(T, __VA_ARGS__)
#define RIFFLE_EACH_62_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_61_(T, __VA_ARGS__)
#define RIFFLE_EACH_63_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_62_(T, __VA_ARGS__)
#define RIFFLE_EACH_64_(T, f, ...) RIFFLE_FIELD_(T, f) RIFFLE_EACH_63_(T, __VA_ARGS__)

#endif
