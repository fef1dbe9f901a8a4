/* The part of riffle.hpp that riffle::sorted_map is built on: an AVL tree, and its iterator. An
 * entry stays in its node for life, so references and iterators outlast every other change. */
#ifndef RIFFLE_TREE_HPP
#define RIFFLE_TREE_HPP

#include <iterator>

#include "member.hpp"

namespace riffle::detail {

enum side : bool { lower, higher };
constexpr side opposite(side of) {
    return of == lower ? higher : lower;
}

template <class Entry> struct tree_node {
    template <class Key, class Value> tree_node(const Key &key, Value value) : entry(key, value) {}

    static tree_node *outermost(tree_node *from, side toward) noexcept {
        for (tree_node *next = from; next; next = raw(next->child[toward])) {
            from = next;
        }
        return from;
    }

    /* The next in order on that side, or null. */
    tree_node *neighbour(side toward) noexcept {
        if (tree_node *below = raw(child[toward])) {
            return outermost(below, opposite(toward));
        }
        tree_node *from = this;
        while (from->parent && from->own_side() == toward) {
            from = raw(from->parent);
        }
        return raw(from->parent);
    }

    side own_side() const noexcept { return raw(parent)->child[higher] == this ? higher : lower; }
    int height_on(side of) const noexcept {
        const tree_node *below = raw(child[of]);
        return below ? below->height : 0;
    }
    void measure() noexcept { height = 1 + std::max(height_on(lower), height_on(higher)); }

    member<tree_node> child[2], parent;
    int height = 1;
    Entry entry;
    RIFFLE_FIELDS(child, parent, entry);
};

template <class Entry> struct tree {
    using node = tree_node<Entry>;

    /* Puts a new node in an empty place. With no parent, that is the top. */
    void attach(node *added, node *parent, side at, place where) noexcept {
        link(parent, at, added, where);
        rebalance(parent);
    }

    void detach(node *gone) noexcept {
        node *left = raw(gone->child[lower]);
        node *right = raw(gone->child[higher]);
        node *changed = raw(gone->parent);
        node *heir = left && right ? node::outermost(right, lower) : left ? left : right;
        if (left && right) {
            changed = heir == right ? heir : raw(heir->parent);
            if (heir != right) {
                link(changed, lower, raw(heir->child[higher]));
                link(heir, higher, right);
            }
            link(heir, lower, left);
            heir->height = gone->height;
        }
        replace(gone, heir);
        rebalance(changed);
    }

    member<node> top;
    RIFFLE_FIELDS(top);

  private:
    void link(node *parent, side at, node *below, place where = nowhere) noexcept {
        (parent ? parent->child[at] : top) = given<node>(below, where);
        if (below) {
            below->parent = parent;
        }
    }

    void replace(const node *old, node *by) noexcept {
        node *parent = raw(old->parent);
        link(parent, parent ? old->own_side() : lower, by);
    }

    /* Lifts the child on one side into its parent's place, and gives it. */
    node *lift(node *parent, side from) noexcept {
        node *lifted = raw(parent->child[from]);
        link(parent, from, raw(lifted->child[opposite(from)]));
        replace(parent, lifted);
        link(lifted, opposite(from), parent);
        parent->measure();
        lifted->measure();
        return lifted;
    }

    /* Goes up from a node whose subtree has changed, for as long as the heights change too. */
    void rebalance(node *at) noexcept {
        while (at) {
            const int before = at->height;
            const int lean = at->height_on(higher) - at->height_on(lower);
            if (lean < -1 || lean > 1) {
                const side tall = lean > 0 ? higher : lower;
                node *below = raw(at->child[tall]);
                if (below->height_on(opposite(tall)) > below->height_on(tall)) {
                    lift(below, opposite(tall));
                }
                at = lift(at, tall);
            }
            at->measure();
            at = at->height == before ? nullptr : raw(at->parent);
        }
    }
};

/* The end has no node, so stepping back from there starts at the tree's top. */
template <class Entry> class tree_iterator {
  public:
    using iterator_category = std::bidirectional_iterator_tag;
    using value_type = std::remove_const_t<Entry>;
    using difference_type = ptrdiff_t;
    using pointer = Entry *;
    using reference = Entry &;
    using node = tree_node<value_type>;

    tree_iterator() = default;
    tree_iterator(const tree<value_type> *in, node *at) noexcept : tree_(in), node_(at) {}
    template <class Other, class = if_converts<Other, Entry>>
    tree_iterator(const tree_iterator<Other> &other) noexcept
        : tree_(other.tree_), node_(other.node_) {}

    Entry &operator*() const noexcept { return node_->entry; }
    Entry *operator->() const noexcept { return &node_->entry; }

    tree_iterator &operator++() noexcept {
        node_ = node_->neighbour(higher);
        return *this;
    }
    tree_iterator &operator--() noexcept {
        node_ = node_ ? node_->neighbour(lower) : node::outermost(raw(tree_->top), higher);
        return *this;
    }
    /* NOLINTBEGIN(cert-dcl21-cpp) */
    tree_iterator operator++(int) noexcept { return std::exchange(*this, ++tree_iterator(*this)); }
    tree_iterator operator--(int) noexcept { return std::exchange(*this, --tree_iterator(*this)); }
    /* NOLINTEND(cert-dcl21-cpp) */

    friend bool operator==(tree_iterator a, tree_iterator b) noexcept { return a.node_ == b.node_; }
    friend bool operator!=(tree_iterator a, tree_iterator b) noexcept { return a.node_ != b.node_; }
    friend node *node_of(tree_iterator one) noexcept { return one.node_; }

  private:
    template <class> friend class tree_iterator;

    const tree<value_type> *tree_ = nullptr;
    node *node_ = nullptr;
};

} // namespace riffle::detail

#endif
