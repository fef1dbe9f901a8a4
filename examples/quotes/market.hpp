/* What the threads share: a price list that is copied on each write, and a cache of its pages.
 * There is no lock and no reference count. A reader keeps the snapshot that it began with by
 * pointing at it. */
#ifndef QUOTES_MARKET_HPP
#define QUOTES_MARKET_HPP

#include <riffle.hpp>

struct quote {
    riffle::string symbol;
    long price;
    RIFFLE_FIELDS(symbol);
};

/* Never changed once it is published. Snapshots share the text of their symbols. */
struct snapshot {
    long version = 0;
    riffle::value_vector<quote> quotes; /* by symbol */
    RIFFLE_FIELDS(quotes);

    auto place_of(std::string_view symbol) const {
        return std::partition_point(quotes.begin(), quotes.end(),
                                    [&](const quote &one) { return one.symbol < symbol; });
    }
};

/* A std::string points into itself or to malloc memory, so a page is fixed, and is destroyed.
 * Whoever holds one in a riffle::local may use its text, even after the cache has dropped it. */
struct page {
    long version;
    std::string text;
};

class market {
  public:
    const snapshot *now() const { return current_; }

    /* Gives the version that has the new price. */
    long set(std::string_view symbol, long price) {
        for (;;) {
            const snapshot *old = current_;
            auto *next = riffle::make<snapshot>(*old);
            next->version++;
            const auto place = next->place_of(symbol);
            if (place != next->quotes.end() && place->symbol == symbol) {
                next->quotes[static_cast<size_t>(place - next->quotes.begin())].price = price;
            } else {
                next->quotes.insert(place, {symbol, price});
            }
            if (current_.compare_exchange(old, next)) {
                return next->version;
            }
        }
    }

    /* The quotes of a snapshot whose symbols begin with `prefix`, on one line. */
    riffle::local<const page> page_of(const snapshot *from, std::string_view prefix) {
        auto cached = pages_.get(prefix);
        if (cached && cached->version == from->version) {
            return cached;
        }
        auto made = riffle::make<page>(from->version, "version " + std::to_string(from->version));
        for (auto at = from->place_of(prefix);
             at != from->quotes.end() && at->symbol.view().starts_with(prefix); ++at) {
            made->text += " " + at->symbol.str() + "=" + std::to_string(at->price);
        }
        if (cached || pages_.size() < MOST_PAGES) {
            pages_.put(prefix, made);
        }
        return made;
    }

  private:
    static constexpr size_t MOST_PAGES = 10000;

    riffle::member<const snapshot> current_ = riffle::make<snapshot>();
    riffle::map<std::string, const page> pages_;
    RIFFLE_FIELDS(current_, pages_);
};

#endif
