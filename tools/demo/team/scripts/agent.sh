# A scripted agent. It does with the oats command what a model would decide to.
set -e
echo "Scripted agent $OATS_INSTANCE. Task: $(tail -n 1 TASK.md)"

await() { until oats events --instance "$1" --type "$2" | grep -q "$3"; do sleep 0.2; done; }
commit() {
	sleep 0.5
	echo "$2" >>"work/$1"
	git -C work add "$1"
	git -C work commit -q -m "$2"
	echo "Committed: $2"
}

case $OATS_INSTANCE in
lead-*)
	for part in cart payment; do
		sleep 0.4
		oats spawn coder --parent "$OATS_INSTANCE" --purpose $part --task "Build the $part"
	done
	await coder-cart instance.committed total
	sleep 0.4
	oats spawn reviewer --work-dir ../../../coder/instances/coder-cart/work --purpose cart --task "Review the cart"
	await reviewer-cart instance.retired retired
	exit
	;;
coder-cart)
	commit cart.txt "Add the cart"
	commit cart.txt "Show the total"
	;;
coder-payment)
	commit payment.txt "Take cards"
	echo "Half a thought on refunds" >work/refunds.txt
	echo "Began refunds.txt, and have not committed it."
	;;
reviewer-*)
	git -C work show --stat
	oats retire --self
	;;
esac
exec sleep 600
