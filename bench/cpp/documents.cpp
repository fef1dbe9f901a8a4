/* documents: parses JSON texts into trees whose keys and strings are std::string, reads each tree,
 * and keeps one in four in a table of 20,000, where it replaces another. A document has about 100
 * values, and half of those need a destructor. */
#include "cpp/objects.hpp"

#include <cstdlib>
#include <stdexcept>

/* The moves are for shared_ptr. NOLINTBEGIN(performance-move-const-arg, misc-no-recursion) */
namespace {

struct value : object {
    virtual uint64_t sum() const = 0;

  protected:
    ~value() = default;
};

struct number final : value {
    explicit number(double given) : amount(given) {}
    uint64_t sum() const override { return static_cast<uint64_t>(amount); }
    double amount;
};

struct string final : value {
    explicit string(std::string given) : letters(std::move(given)) {}
    uint64_t sum() const override { return static_cast<uint64_t>(letters.back()); }
    std::string letters;
};

uint64_t items_sum(const sequence<value> &items) {
    uint64_t total = 0;
    for (const auto &item : items) {
        total += item->sum();
    }
    return total;
}

struct array final : value {
    uint64_t sum() const override { return items_sum(items); }
    sequence<value> items;
    FIELDS(items);
};

struct dictionary final : value {
    uint64_t sum() const override {
        uint64_t total = items_sum(items);
        for (const std::string &key : keys) {
            total += static_cast<uint64_t>(key.back());
        }
        return total;
    }
    std::vector<std::string> keys; /* one for each item */
    sequence<value> items;
    FIELDS(items);
};

/* JSON without its three literals, its empty containers, and its escapes other than of a quote or a
 * backslash. */
class parser {
  public:
    explicit parser(const std::string &source) : at_(source.c_str()) {}

    guarded<value> parse() {
        switch (next()) {
        case '"':
            return make<string>(quoted());
        case '[':
            return parse_array();
        case '{':
            return parse_dictionary();
        default:
            return parse_number();
        }
    }

  private:
    /* Takes the next character that is not a space. */
    char next() {
        while (*at_ == ' ' || *at_ == '\n' || *at_ == '\t' || *at_ == '\r') {
            at_++;
        }
        return *at_++;
    }

    static void require(bool holds) {
        if (!holds) {
            throw std::runtime_error("a document is malformed");
        }
    }

    bool goes_on(char end) {
        const char found = next();
        require(found == ',' || found == end);
        return found == ',';
    }

    std::string quoted() {
        std::string letters;
        for (; *at_ != '"'; at_++) {
            at_ += *at_ == '\\';
            require(*at_ >= ' ');
            letters += *at_;
        }
        at_++;
        return letters;
    }

    guarded<value> parse_number() {
        char *end = nullptr;
        const double amount = std::strtod(at_ - 1, &end);
        require(end >= at_);
        at_ = end;
        return make<number>(amount);
    }

    guarded<value> parse_array() {
        auto made = make<array>();
        do {
            made->items.push_back(parse());
        } while (goes_on(']'));
        return made;
    }

    guarded<value> parse_dictionary() {
        auto made = make<dictionary>();
        do {
            require(next() == '"');
            made->keys.push_back(quoted());
            require(next() == ':');
            made->items.push_back(parse());
        } while (goes_on('}'));
        return made;
    }

    const char *at_;
};

std::string word_write(struct random &random, uint32_t least, uint32_t spread) {
    std::string word(least + random_next(&random) % spread, ' ');
    for (char &letter : word) {
        letter = static_cast<char>('a' + random_next(&random) % 26);
    }
    return '"' + word + '"';
}

/* A dictionary at the top, and only numbers and strings at the third level below it. */
std::string value_write(struct random &random, int depth) {
    const uint32_t choice = depth == 0 ? 9 : random_next(&random) % (depth < 3 ? 10 : 6);
    if (choice < 3) {
        return std::to_string(random_next(&random) % 1000000) + (choice ? "" : ".25");
    }
    if (choice < 6) {
        return word_write(random, 2, choice == 5 ? 100 : 20);
    }
    const bool keyed = choice > 6;
    std::string written = keyed ? "{" : "[";
    for (uint32_t n = (depth ? 2 : 8) + random_next(&random) % 7; n > 0; n--) {
        written += keyed ? word_write(random, 2, 18) + ": " : "";
        written += value_write(random, depth + 1) + ',';
    }
    written.back() = keyed ? '}' : ']';
    return written;
}

uint64_t documents_thread(const void *argument, unsigned index) {
    const auto *config = static_cast<const struct config *>(argument);
    struct random random = random_for_thread(index);
    std::vector<std::string> sources(256);
    for (std::string &source : sources) {
        source = value_write(random, 0);
    }
    const auto next = [&] {
        return parser(sources[random_next(&random) % sources.size()]).parse();
    };
    sequence<value> kept(config_objects(config, 20000));
    for (auto &slot : kept) {
        slot = next();
    }
    uint64_t sum = 0;
    for (uint32_t n = config_operations(config, 400000); n > 0; n--) {
        guarded<value> document = next();
        sum += document->sum();
        if (n % 4 == 0) {
            auto &slot = kept[random_next(&random) % kept.size()];
            sum += slot->sum();
            slot = std::move(document);
        }
    }
    abandon(std::move(kept));
    return sum;
}

uint64_t documents_run(const config *config) {
#ifdef BENCH_RIFFLE
    /* The harness has made the heap, so this does what riffle::heap would. */
    if (riffle_heap_begin_(riffle_current_heap(), true, false) != 0) {
        throw riffle::error("cannot start the thread for destructors");
    }
#endif
    return threads_sum(config->threads, documents_thread, config);
}

} // namespace
/* NOLINTEND(performance-move-const-arg, misc-no-recursion) */

extern const workload documents = {"documents", 0, MAX_THREADS, documents_run};
