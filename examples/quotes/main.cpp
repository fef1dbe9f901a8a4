/* riffle-quotes: a price service on Asio. Each line from a client is a command:
 *
 *     set SYMBOL PRICE   changes a price, and answers with the new version
 *     list [PREFIX]      answers with the prices whose symbols begin with PREFIX
 *     hold               makes this client's lists come from the present version, until...
 *     follow             ...this */
#include <charconv>
#include <iostream>
#include <sstream>

#include "market.hpp"
#include "task.hpp"

using asio::ip::tcp;

namespace {

constexpr size_t LONGEST_LINE = 4096;
constexpr size_t THREADS = 4;

template <class Number> bool number_parse(std::string_view text, Number &number) {
    const auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
    return problem == std::errc() && end == text.end();
}

std::string answer(market *shared, const snapshot *&held, const std::string &line) {
    std::string command;
    std::string symbol;
    std::string digits;
    std::istringstream(line) >> command >> symbol >> digits;
    if (long price = 0; command == "set" && number_parse(digits, price)) {
        return "version " + std::to_string(shared->set(symbol, price));
    }
    if (command == "list") {
        return shared->page_of(held ? held : shared->now(), symbol)->text;
    }
    if (command == "hold" || command == "follow") {
        held = command == "hold" ? shared->now() : nullptr;
        return "ok";
    }
    return "error: expected set SYMBOL PRICE, list [PREFIX], hold or follow";
}

/* `shared` and `held` live in the frame, across every co_await. A snapshot leads to no destructor,
 * so a raw pointer will do for it. */
task session(tcp::socket client, riffle::local<market> shared) {
    const snapshot *held = nullptr;
    asio::streambuf input(LONGEST_LINE);
    while (co_await completion(
        [&](auto done) { asio::async_read_until(client, input, '\n', std::move(done)); })) {
        std::string line;
        std::istream lines(&input);
        std::getline(lines, line);
        try {
            line = answer(shared, held, line) + "\n";
        } catch (const std::bad_alloc &) {
            line = "error: the heap is full\n";
        }
        co_await completion(
            [&](auto done) { asio::async_write(client, asio::buffer(line), std::move(done)); });
    }
}

task clients_accept(tcp::acceptor &door, riffle::local<market> shared) {
    for (;;) {
        tcp::socket client(door.get_executor());
        if (co_await completion([&](auto done) { door.async_accept(client, std::move(done)); })) {
            session(std::move(client), shared);
        }
    }
}

void serve(uint16_t port) {
    riffle::heap heap; /* first, so that it outlives the coroutines */
    asio::io_context io;
    tcp::acceptor door(io, {asio::ip::address_v4::loopback(), port});
    asio::signal_set signals(io, SIGINT, SIGTERM);
    signals.async_wait([&](std::error_code, int) { io.stop(); });
    {
        const riffle::attachment here(heap);
        clients_accept(door, riffle::make<market>());
    }
    std::cout << "listening on " << door.local_endpoint() << std::endl;

    /* Attached and in a blocking scope, which a coroutine leaves for as long as it runs. */
    std::array<std::jthread, THREADS> threads;
    for (std::jthread &thread : threads) {
        thread = std::jthread([&] {
            const riffle::attachment here(heap);
            const riffle::blocking scope;
            io.run();
        });
    }
}

} // namespace

int main(int argc, char **argv) try {
    uint16_t port = 0;
    if (argc != 2 || !number_parse(argv[1], port)) {
        std::cerr
            << "usage: riffle-quotes PORT\nListens on 127.0.0.1. The port 0 picks a free one.\n";
        return 2;
    }
    serve(port);
} catch (const std::exception &error) {
    std::cerr << "riffle-quotes: " << error.what() << '\n';
    return 1;
}
