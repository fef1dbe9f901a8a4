/* The part of riffle.hpp that has riffle::string. */
#ifndef RIFFLE_STRING_HPP
#define RIFFLE_STRING_HPP

#include <cstring>
#include <iosfwd>
#include <string>
#include <string_view>

#include "heap.hpp"
#include "member.hpp"

namespace riffle {

/* Text that never changes, so that copies share it and need no destructor. It may hold zero bytes.
 */
class string {
  public:
    using value_type = char;
    using const_iterator = const char *;
    using iterator = const_iterator;

    string() = default;
    string(const char *text, detail::place where = {}) : string(text, {}, where) {}
    string(const std::string &text, detail::place where = {}) : string(text, {}, where) {}
    string(std::string_view text, detail::place where = {}) : string(text, {}, where) {}
    string(const char *text, size_t count)
        : string(std::string_view(text, count), detail::nowhere) {}
    string(size_t count, char fill)
        : bytes_(static_cast<char *>(std::memset(blank(count), fill, count)), detail::nowhere) {}
    string(const string &other, detail::place where = {}) noexcept : bytes_(other.bytes_, where) {}
    ~string() = default;

    /* Whatever makes a string, with the line that gave it. */
    struct assigned {
        assigned() noexcept : bytes(nullptr, detail::nowhere) {}
        assigned(const string &text, detail::place where = {}) noexcept
            : bytes(text.bytes_, where) {}
        template <class Text, class = std::enable_if_t<std::is_convertible_v<const Text &, string>>>
        assigned(const Text &text, detail::place where = {}) : assigned(string(text), where) {}
        assigned(const char *text, size_t count) : assigned(string(text, count), detail::nowhere) {}
        assigned(size_t count, char fill) : assigned(string(count, fill), detail::nowhere) {}
        detail::given<const char> bytes;
    };
    string &operator=(assigned text) noexcept {
        bytes_ = text.bytes;
        return *this;
    }

    /* It is volatile so that other text chooses the operator above. */
    string &
    operator=(const volatile string &other) noexcept { /* NOLINT(*assign*, cert-oop54-cpp) */
        bytes_ = other.bytes_;
        return *this;
    }

    /* The view and the pointers live only in locals. */
    std::string_view view() const noexcept {
        const char *bytes = detail::raw(bytes_);
        return bytes ? std::string_view(bytes, riffle_length(bytes) - 1) : "";
    }
    operator std::string_view() const noexcept { return view(); }
    std::string str() const { return std::string(view()); }
    const char *c_str() const noexcept { return view().data(); }
    const char *data() const noexcept { return view().data(); }
    size_t size() const noexcept { return view().size(); }
    size_t length() const noexcept { return size(); }
    bool empty() const noexcept { return size() == 0; }
    const char *begin() const noexcept { return data(); }
    const char *end() const noexcept { return data() + size(); }
    char operator[](size_t index) const noexcept { return data()[index]; }

    string &operator+=(std::string_view tail) {
        return *this = string(view(), tail, detail::nowhere);
    }
    friend string operator+(const string &head, std::string_view tail) {
        return {head.view(), tail, detail::nowhere};
    }
    template <class Traits>
    friend std::basic_ostream<char, Traits> &operator<<(std::basic_ostream<char, Traits> &out,
                                                        const string &text) {
        return out << std::basic_string_view<char, Traits>(text.data(), text.size());
    }

  private:
    /* These are found only if one side is a string, and take any text on the other. */
    struct operand : std::string_view {
        template <class Text,
                  class = std::enable_if_t<std::is_convertible_v<const Text &, std::string_view>>>
        operand(const Text &from) : std::string_view(from) {}
        std::string_view view() const noexcept { return *this; }
    };
    friend bool operator==(operand a, operand b) noexcept {
        return a.view().compare(b.view()) == 0;
    }
    friend bool operator!=(operand a, operand b) noexcept {
        return a.view().compare(b.view()) != 0;
    }
    friend bool operator<(operand a, operand b) noexcept { return a.view().compare(b.view()) < 0; }
    friend bool operator>(operand a, operand b) noexcept { return a.view().compare(b.view()) > 0; }
    friend bool operator<=(operand a, operand b) noexcept {
        return a.view().compare(b.view()) <= 0;
    }
    friend bool operator>=(operand a, operand b) noexcept {
        return a.view().compare(b.view()) >= 0;
    }

    static char *blank(size_t count) {
        return static_cast<char *>(
            detail::allocated(count < SIZE_MAX ? riffle_new_bytes(count + 1) : nullptr));
    }

    string(std::string_view head, std::string_view tail, detail::place where) {
        char *bytes = blank(head.size() + tail.size());
        std::copy(tail.begin(), tail.end(), std::copy(head.begin(), head.end(), bytes));
        bytes_ = detail::given<const char>(bytes, where);
    }

    member<const char> bytes_;
    RIFFLE_FIELDS(bytes_);
};

namespace detail {

/* A map keeps a key of these types as bytes in the heap, and takes any text for one. */
template <class Key>
inline constexpr bool is_text =
    std::is_same_v<Key, std::string> || std::is_same_v<Key, std::string_view> ||
    std::is_same_v<Key, string>;

} // namespace detail
} // namespace riffle

template <> struct std::hash<riffle::string> : std::hash<std::string_view> {};

#endif
