/* Private to riffle.h: applies a macro to each field, up to 64, that is listed after a
 * type. */
#ifndef RIFFLE_EACH_FIELD_H
#define RIFFLE_EACH_FIELD_H

#define RIFFLE_PASTE_(a, b, c) RIFFLE_PASTE_NOW_(a, b, c)
#define RIFFLE_PASTE_NOW_(a, b, c) a##b##c
#define RIFFLE_FIRST_(...) RIFFLE_FIRST_OF_(__VA_ARGS__, ~)
#define RIFFLE_FIRST_OF_(first, ...) first

/* Each takes (m, T, fields...), and gives m(T, field) for each field. */
#define RIFFLE_EACH_(m, ...)                                                                       \
    RIFFLE_PASTE_(RIFFLE_EACH_, RIFFLE_COUNT_(__VA_ARGS__), _)(m, __VA_ARGS__)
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

#define RIFFLE_EACH_0_(m, T)
#define RIFFLE_EACH_1_(m, T, f) m(T, f)
#define RIFFLE_EACH_2_(m, T, f, ...) m(T, f) RIFFLE_EACH_1_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_3_(m, T, f, ...) m(T, f) RIFFLE_EACH_2_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_4_(m, T, f, ...) m(T, f) RIFFLE_EACH_3_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_5_(m, T, f, ...) m(T, f) RIFFLE_EACH_4_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_6_(m, T, f, ...) m(T, f) RIFFLE_EACH_5_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_7_(m, T, f, ...) m(T, f) RIFFLE_EACH_6_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_8_(m, T, f, ...) m(T, f) RIFFLE_EACH_7_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_9_(m, T, f, ...) m(T, f) RIFFLE_EACH_8_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_10_(m, T, f, ...) m(T, f) RIFFLE_EACH_9_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_11_(m, T, f, ...) m(T, f) RIFFLE_EACH_10_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_12_(m, T, f, ...) m(T, f) RIFFLE_EACH_11_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_13_(m, T, f, ...) m(T, f) RIFFLE_EACH_12_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_14_(m, T, f, ...) m(T, f) RIFFLE_EACH_13_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_15_(m, T, f, ...) m(T, f) RIFFLE_EACH_14_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_16_(m, T, f, ...) m(T, f) RIFFLE_EACH_15_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_17_(m, T, f, ...) m(T, f) RIFFLE_EACH_16_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_18_(m, T, f, ...) m(T, f) RIFFLE_EACH_17_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_19_(m, T, f, ...) m(T, f) RIFFLE_EACH_18_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_20_(m, T, f, ...) m(T, f) RIFFLE_EACH_19_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_21_(m, T, f, ...) m(T, f) RIFFLE_EACH_20_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_22_(m, T, f, ...) m(T, f) RIFFLE_EACH_21_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_23_(m, T, f, ...) m(T, f) RIFFLE_EACH_22_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_24_(m, T, f, ...) m(T, f) RIFFLE_EACH_23_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_25_(m, T, f, ...) m(T, f) RIFFLE_EACH_24_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_26_(m, T, f, ...) m(T, f) RIFFLE_EACH_25_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_27_(m, T, f, ...) m(T, f) RIFFLE_EACH_26_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_28_(m, T, f, ...) m(T, f) RIFFLE_EACH_27_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_29_(m, T, f, ...) m(T, f) RIFFLE_EACH_28_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_30_(m, T, f, ...) m(T, f) RIFFLE_EACH_29_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_31_(m, T, f, ...) m(T, f) RIFFLE_EACH_30_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_32_(m, T, f, ...) m(T, f) RIFFLE_EACH_31_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_33_(m, T, f, ...) m(T, f) RIFFLE_EACH_32_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_34_(m, T, f, ...) m(T, f) RIFFLE_EACH_33_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_35_(m, T, f, ...) m(T, f) RIFFLE_EACH_34_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_36_(m, T, f, ...) m(T, f) RIFFLE_EACH_35_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_37_(m, T, f, ...) m(T, f) RIFFLE_EACH_36_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_38_(m, T, f, ...) m(T, f) RIFFLE_EACH_37_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_39_(m, T, f, ...) m(T, f) RIFFLE_EACH_38_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_40_(m, T, f, ...) m(T, f) RIFFLE_EACH_39_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_41_(m, T, f, ...) m(T, f) RIFFLE_EACH_40_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_42_(m, T, f, ...) m(T, f) RIFFLE_EACH_41_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_43_(m, T, f, ...) m(T, f) RIFFLE_EACH_42_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_44_(m, T, f, ...) m(T, f) RIFFLE_EACH_43_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_45_(m, T, f, ...) m(T, f) RIFFLE_EACH_44_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_46_(m, T, f, ...) m(T, f) RIFFLE_EACH_45_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_47_(m, T, f, ...) m(T, f) RIFFLE_EACH_46_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_48_(m, T, f, ...) m(T, f) RIFFLE_EACH_47_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_49_(m, T, f, ...) m(T, f) RIFFLE_EACH_48_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_50_(m, T, f, ...) m(T, f) RIFFLE_EACH_49_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_51_(m, T, f, ...) m(T, f) RIFFLE_EACH_50_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_52_(m, T, f, ...) m(T, f) RIFFLE_EACH_51_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_53_(m, T, f, ...) m(T, f) RIFFLE_EACH_52_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_54_(m, T, f, ...) m(T, f) RIFFLE_EACH_53_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_55_(m, T, f, ...) m(T, f) RIFFLE_EACH_54_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_56_(m, T, f, ...) m(T, f) RIFFLE_EACH_55_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_57_(m, T, f, ...) m(T, f) RIFFLE_EACH_56_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_58_(m, T, f, ...) m(T, f) RIFFLE_EACH_57_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_59_(m, T, f, ...) m(T, f) RIFFLE_EACH_58_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_60_(m, T, f, ...) m(T, f) RIFFLE_EACH_59_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_61_(m, T, f, ...) m(T, f) RIFFLE_EACH_60_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_62_(m, T, f, ...) m(T, f) RIFFLE_EACH_61_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_63_(m, T, f, ...) m(T, f) RIFFLE_EACH_62_(m, T, __VA_ARGS__)
#define RIFFLE_EACH_64_(m, T, f, ...) m(T, f) RIFFLE_EACH_63_(m, T, __VA_ARGS__)

#endif
